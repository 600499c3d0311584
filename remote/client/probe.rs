//! Trying a remote for real, with a file of no meaning.

use nests_engine::object::{Id, random};
use nests_engine::{Error, ErrorKind, Nest, Result};

use super::Client;
use super::remotes::entry_named;

/// One thing that a Nest needs of its remote, and why it failed if it did.
pub type Probe = (&'static str, Option<Error>);

impl Client {
    /// Lists, writes, reads and deletes on the Nest's remote, up to the first that fails. Then it asks
    /// who can read there, if the Nest is plain.
    pub fn probe(&self, nest: &Nest) -> Result<Vec<Probe>> {
        let entry = entry_named(nest, None)?;
        let prefix = nest.config().nest.prefix();
        let bytes = bytes::Bytes::from(random::<32>().to_vec());
        // Named as a pack, so that gc takes it if it is left behind.
        let name = format!("{prefix}packs/{}", Id::of(&bytes));
        let reader = || Ok::<_, Error>(self.connect(self.stored(&entry.location)?)?.backend);
        let writer = || Ok::<_, Error>(self.connect_for_erasing(nest, entry)?.backend);
        let expect = |holds: bool, what: &str| match holds {
            true => Ok(()),
            false => Err(ErrorKind::Unknown
                .error(what)
                .with_hint("Check what the host hides or keeps of what is written there.")),
        };
        let steps: [(&str, &dyn Fn() -> Result<()>); 5] = [
            ("list", &|| reader()?.list(&prefix).map(drop)),
            ("write", &|| writer()?.put(&name, bytes.clone())),
            ("read", &|| {
                expect(
                    reader()?.fetch_one(&name)? == Some(bytes.clone()),
                    "it does not give back what was written",
                )
            }),
            ("delete", &|| {
                writer()?.delete(vec![name.clone()])?;
                expect(
                    !reader()?.list(&prefix)?.contains(&name),
                    "it still lists what was deleted",
                )
            }),
            ("audience", &|| {
                self.connect_for_sending(nest, entry).map(drop)
            }),
        ];
        let mut probes = Vec::new();
        for (step, run) in steps {
            probes.push((step, run().err()));
            if probes.iter().any(|(_, failure)| failure.is_some()) {
                break;
            }
        }
        Ok(probes)
    }
}
