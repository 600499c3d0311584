//! The Nests in the server's store: listing them, opening one, and who owns a name.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use bytes::Bytes;
use nests_engine::Result;
use nests_engine::store::{Descriptor, NestId, Objects, Place, Slug, Store};

use super::Server;
use super::message::Refusal;
use crate::protocol::TokenInfo;

impl Server {
    /// Those that `token` may see.
    pub(super) fn nests(&self, token: &TokenInfo) -> Result<Vec<Descriptor>> {
        let mut names = BTreeSet::new();
        for marker in self.backend.list("slugs/")? {
            if let Ok(nest) = token.visible_nest(marker.rsplit('/').next().unwrap_or_default()) {
                names.insert(format!("{}descriptor", nest.prefix()));
            }
        }
        let files = self.backend.fetch(&Vec::from_iter(names))?;
        Ok(files
            .into_iter()
            .flatten()
            .filter_map(|bytes| Descriptor::parse(&bytes).ok())
            .collect())
    }

    /// `name` is a slug, or the id of a Nest, which need not exist yet.
    pub(super) fn nest_named(&self, token: &TokenInfo, name: &str) -> Result<NestId, Refusal> {
        let slug = name.to_lowercase();
        let nests = self.nests(token)?;
        match nests.into_iter().find(|nest| nest.name.as_str() == slug) {
            Some(nest) => Ok(nest.id),
            None => token.visible_nest(name),
        }
    }

    pub(super) fn place(&self, nest: &NestId) -> Place {
        Place::new(self.backend.clone(), nest.prefix())
    }

    /// Refuses an encrypted Nest, whose key the server never has.
    pub(super) fn open(&self, nest: &NestId) -> Result<(Descriptor, Objects), Refusal> {
        let descriptor = Descriptor::read(&self.place(nest))?.ok_or_else(Refusal::not_found)?;
        if descriptor.key_check.is_some() {
            return Err(Refusal::new(
                StatusCode::CONFLICT,
                "This Nest is encrypted, so the server has no views of it.",
                "Where the key is, run: nests open",
            ));
        }
        Ok((descriptor, Store::open(self.place(nest))?.into()))
    }

    /// Gives `slug` to `nest`, unless another has it. Replicas share no lock, so a claim is
    /// written, and withdrawn if another turns up beside it.
    pub(super) fn claim_name(&self, slug: &Slug, nest: &NestId) -> Result<(), Refusal> {
        let _one_at_a_time = self.claiming.lock();
        let folder = format!("slugs/{slug}/");
        let own = format!("{folder}{nest}");
        let mut claims = self.backend.list(&folder)?;
        if claims.is_empty() {
            self.backend.put(&own, Bytes::new())?;
            claims = self.backend.list(&folder)?;
            if claims.len() > 1 {
                self.backend.delete(vec![own.clone()])?;
                claims.clear();
            }
        }
        if claims.contains(&own) {
            return Ok(());
        }
        Err(Refusal::new(
            StatusCode::CONFLICT,
            &format!("the name {slug} is taken on this server"),
            "Choose another with: nests init --name NAME",
        ))
    }
}
