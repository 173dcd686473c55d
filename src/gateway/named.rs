//! The ids in a request that name something with an owner.

use std::collections::HashSet;

use crate::wire::{Json, JsonError, Kind, Object, plain_id};

/// The API puts nothing deeper than this. Each level reads its text again, so what lies deeper is searched in one pass.
const MAX_DEPTH: usize = 14;

type IdKey = (&'static str, Kind);

const ID_KEYS: [IdKey; 9] = [
    ("container_id", Kind::Container),
    ("file_id", Kind::File),
    ("file_ids", Kind::File),
    ("input_file_id", Kind::File),
    ("skill_id", Kind::Skill),
    ("comparison_response_id", Kind::Response),
    ("vector_store_id", Kind::VectorStore),
    ("vector_store_ids", Kind::VectorStore),
    ("part_ids", Kind::UploadPart),
];

/// These hold the application's own data, where such a key means something else.
const OWN_DATA: [&str; 10] = [
    "parameters",
    "arguments",
    "attributes",
    "metadata",
    "client_metadata",
    "schema",
    "headers",
    "env",
    "input_schema",
    "output_schema",
];

/// How the ids of the service's own skills begin. They are for everyone to use.
const CURATED_SKILL: &str = "openai-";

/// What a request body names.
#[derive(Default)]
pub struct Named {
    /// These must be the tenant's own.
    pub objects: HashSet<Object>,
    /// These only must not be another's.
    pub mentions: HashSet<Object>,
}

impl Named {
    /// Finds objects by the names of their keys, so that a new place for one is covered too.
    pub fn collect(&mut self, body: Json) -> Result<(), JsonError> {
        self.collect_within(body, MAX_DEPTH, false)
    }

    /// A file that is `cited` in earlier output isn't opened, and can come from a shared vector store.
    fn collect_within(&mut self, value: Json, depth: usize, cited: bool) -> Result<(), JsonError> {
        let Some(depth) = depth.checked_sub(1) else {
            return value
                .descendants(id_key)
                .try_for_each(|(key, ids)| self.add_all(key, ids, cited));
        };
        for item in value.items() {
            self.collect_within(item, depth, cited)?;
        }
        let members = value.members()?;
        // A file inside a container belongs to whoever owns that.
        let is_container_file =
            members.text("type")?.is_some_and(|kind| cited && kind == "container_file_citation");
        for (key, value) in members.iter().filter(|(_, value)| !value.is_null()) {
            let is = |name: &str| name.eq_ignore_ascii_case(&key);
            match id_key(&key) {
                Some((_, Kind::File)) if is_container_file => {}
                Some(key) => self.add_all(key, value, cited)?,
                None if !(value.is_array() || value.is_object()) => {}
                None if OWN_DATA.into_iter().any(is) => {}
                // The application names a prompt's variables, and the value of one can be a file.
                None if is("variables") => {
                    for (_, variable) in value.members()?.iter() {
                        self.collect_within(variable, depth, cited)?;
                    }
                }
                None => {
                    let cited = cited || ["annotations", "results", "outputs"].into_iter().any(is);
                    self.collect_within(value, depth, cited)?;
                }
            }
        }
        Ok(())
    }

    fn add_all(&mut self, (name, kind): IdKey, ids: Json, cited: bool) -> Result<(), JsonError> {
        for id in ids.items().chain((!ids.is_array() && !ids.is_null()).then_some(ids)) {
            self.add(Object { kind, id: plain_id(id, name)? }, cited);
        }
        Ok(())
    }

    fn add(&mut self, object: Object, cited: bool) {
        match object.kind {
            _ if object.id.is_empty() => false,
            Kind::Skill if object.id.starts_with(CURATED_SKILL) => false,
            Kind::File | Kind::VectorStore if cited => self.mentions.insert(object),
            // The upload that it goes into is the tenant's own.
            Kind::UploadPart => self.mentions.insert(object),
            _ => self.objects.insert(object),
        };
    }
}

fn id_key(key: &str) -> Option<IdKey> {
    ID_KEYS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(key))
}
