//! The next step after an error, in terms of the `nests` command.

use nests_engine::{Error, ErrorKind, Remedy};

/// What to tell someone who has the `nests` command. Another front end can word [`Error::remedy`]
/// in its own terms.
pub fn advice(error: &Error) -> String {
    if let Some(remedy) = error.remedy() {
        return worded(remedy);
    }
    let usual = match error.kind() {
        ErrorKind::Damaged => "Run: nests fsck --repair",
        ErrorKind::NoNest => "Run: nests init (or nests status, to look for one that exists)",
        ErrorKind::NotARepository => "Change to a git checkout, or name one with -C DIR.",
        _ => "See: nests help",
    };
    error.hint().unwrap_or(usual).into()
}

fn worded(remedy: &Remedy) -> String {
    let text = match remedy {
        Remedy::AttachRest => "Shorten it, and attach the rest with: nests artifact add PATH",
        Remedy::AllowSecret => {
            "The artifact was not stored. Take the secret out, or pass: --allow-secret PATH"
        }
        Remedy::NameArtifact => "Give one with: --name NAME",
        Remedy::ChooseTarget => "Name a new path with -o.",
        Remedy::ListArtifacts => "Run: nests artifact list",
        Remedy::TakeSnapshot => {
            "Take one with: nests snapshot -m MESSAGE, or fetch one with: nests pull"
        }
        Remedy::ListSnapshots => "See the ids with: nests log, or fetch more with: nests pull",
        Remedy::ListEvents => "See the ids with: nests events, or fetch more with: nests pull",
        Remedy::NameSnapshot => "Name a snapshot from: nests log",
        Remedy::InstallHooks => {
            "A harness's hooks take them. Set those up with, for example: nests init --claude"
        }
        Remedy::NameCheckpoint => {
            "See the ids with: nests checkpoints. For a file, run: nests rewind -- PATH"
        }
        Remedy::ListLines => "See the branches that do with: nests log",
        Remedy::ShowSnapshot => "See the other files with: nests show",
        Remedy::PullContent => "Run: nests pull --all",
        Remedy::FetchCommit(commit) => &format!(
            "Nothing was changed. Run: git fetch origin {commit}; if no remote has it, ask the \
             sender for: nests snapshot --with-commits"
        ),
        Remedy::RestoreBeside => {
            "Nothing was changed. To restore beside this checkout, add: --worktree DIR"
        }
        Remedy::RestoreFirst => "`nests undo` reverses `nests restore` and `nests rewind`.",
        Remedy::UndoHalfway => "The restore stopped halfway. Mend the cause, then run: nests undo",
        Remedy::UndoFrom(commit) => {
            &format!("Keep them on another branch, go back to {commit}, then run: nests undo")
        }
        Remedy::ForceUndo => {
            "Nothing was changed. To move them to .nests/undone/ and go on, run: nests undo --force"
        }
        Remedy::ImportKey => {
            "Have a member run `nests key add` with your public key; NESTS_IDENTITY names the private one if it is not in ~/.ssh. Or run `nests key export` where it works, and pipe that into `nests key import` here."
        }
        Remedy::GivePassphrase => {
            "Run `nests pull` in a terminal, once. If you are no member yet, have one run `nests key add` with your public key."
        }
        Remedy::StartEncryptedAnew => {
            "Move the history to a new key with `nests init --new --encrypt`, and add the members again."
        }
        Remedy::ListMembers => "See the members with: nests key list",
        Remedy::SettleKeyring => "Have a member run `nests push`. Then try again.",
        Remedy::ShareAgain => "Copy the .nest file again, or have its sender run: nests share",
        Remedy::RetryThenRepair => "Try again. If it stays so, run: nests fsck --repair",
        Remedy::NameTopic => "Name it as you would a file: --topic build-system",
        Remedy::ListMemory => "See the ids with: nests memory recent, or: nests memory history",
        Remedy::ListNotes => "See the notes with: nests memory promote",
        Remedy::PromoteNote(id) => &format!("Run: nests memory promote {id} --type fact"),
        Remedy::MakeRoom(oldest) if oldest.is_empty() => {
            "Put it in knowledge/ instead: nests memory save TEXT --type fact"
        }
        Remedy::MakeRoom(oldest) => &format!(
            "Use `nests memory save` instead, or make room. Oldest: {}. Move one with `nests memory \
             update ID --topic NAME`, or drop it with `nests memory forget ID --force`.",
            oldest.join(", ")
        ),
    };
    text.into()
}
