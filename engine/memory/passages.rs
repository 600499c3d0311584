//! Memory as `recall` indexes it.

use super::entries::time_field;
use super::markdown::blocks;
use super::outline::Outline;
use super::{JOURNAL, Memory};
use crate::clock::Time;
use crate::error::Result;
use crate::object::Id;
use crate::store::Objects;

/// One entry, without what is costly to work out.
pub(crate) struct Passage {
    pub id: String,
    pub text: String,
    /// Its file's name and its headings. Entries that share these are neighbours.
    pub section: String,
    /// Its tags and the paths that it is about.
    pub labels: Vec<String>,
    pub about: Vec<String>,
    pub time: Option<Time>,
}

impl Memory<'_> {
    pub(crate) fn objects(&self) -> &Objects {
        &self.objects
    }

    pub(crate) fn scope(&self) -> &'static str {
        self.owner.scope
    }

    /// Each file, with an id that changes when it does.
    pub(crate) fn versions(&self) -> impl Iterator<Item = (&String, Id)> {
        self.files.iter().map(|(path, file)| {
            (
                path,
                Id::of(
                    &file
                        .0
                        .iter()
                        .flat_map(|piece| piece.0.0)
                        .collect::<Vec<_>>(),
                ),
            )
        })
    }

    /// Whether the context leaves `path` to be searched for.
    pub(crate) fn is_topic(path: &str) -> bool {
        super::resident::budget(path).is_none() && !path.starts_with(JOURNAL)
    }

    pub(crate) fn passages(&self, path: &str) -> Result<Vec<Passage>> {
        let file = self.read(path)?;
        let outline = Outline::of(&file);
        let name = path
            .trim_start_matches("knowledge/")
            .trim_end_matches(".md");
        let mut passages = Vec::new();
        for block in blocks(&file).iter().filter(|block| block.is_entry()) {
            let fields = block.fields();
            let about: Vec<String> = fields
                .all("about")
                .iter()
                .filter_map(|about| Some(about.rsplit_once('@')?.0.into()))
                .collect();
            passages.push(Passage {
                id: block.id(),
                text: block.text().into_owned(),
                section: format!("{name} {}", outline.heading(block).unwrap_or_default()),
                labels: [fields.all("tags"), &about].concat(),
                about,
                time: time_field(&fields, "date"),
            });
        }
        Ok(passages)
    }
}
