//! A session that steps into a submodule, or into another repository within its own, still works for
//! the Nest around it.

use std::path::Path;

use nests_engine::git::Checkout;
use nests_remote::Client;

/// Where harnesses tell their hooks the folder that the session began in.
const PROJECT_VARIABLES: [&str; 2] = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"];

/// `client` itself, unless its checkout has no Nest and the session belongs to one around it. A Nest
/// in the home folder must not hear the sessions of every project below it.
pub(super) fn client_with_nest(client: Client) -> Client {
    let mut inner = client.checkout.clone();
    while !inner.state_dir().exists() && !inner.root.join(".nests/config.json").exists() {
        let Some(Ok(mut outer)) = inner.root.parent().map(Checkout::find) else {
            break;
        };
        outer.cwd.clone_from(&client.checkout.cwd);
        let around = Client::new(outer.clone(), client.home.clone(), client.caller.clone());
        if let Ok(Some(nest)) = around.find() {
            let belongs = client.checkout.is_submodule_of(&outer)
                || nest.conversation().is_known()
                || began_in(&outer);
            return if belongs { around } else { client };
        }
        inner = outer;
    }
    client
}

fn began_in(checkout: &Checkout) -> bool {
    let mut folders = PROJECT_VARIABLES.into_iter().filter_map(std::env::var_os);
    folders
        .any(|folder| Checkout::find(Path::new(&folder)).is_ok_and(|own| own.root == checkout.root))
}
