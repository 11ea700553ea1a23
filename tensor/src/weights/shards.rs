//! The index that names the shard of each tensor, such as `model.safetensors.index.json`.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, Path};

use serde::Deserialize;

use super::{Fault, Source};
use crate::safetensors::MAX_HEADER_BYTES;

/// Far more than a process may have open.
const MAX_SHARDS: usize = 10_000;

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

/// Each shard's path from the index's folder, with the names of its tensors.
pub(super) fn read_index(source: &mut dyn Source) -> Result<BTreeMap<String, Vec<String>>, Fault> {
    let (mut text, limit) = (Vec::new(), MAX_HEADER_BYTES as u64 + 1);
    if source.take(limit).read_to_end(&mut text)? > MAX_HEADER_BYTES {
        let problem = "it is JSON, but above the limit of 16 MiB for an index of shards";
        return Err(Fault::new(problem));
    }
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let index: Index = serde_json::from_slice(text).map_err(|error| {
        Fault::new(format!(
            "it is not an index of shards, such as model.safetensors.index.json: {error}"
        ))
    })?;
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for (name, shard) in index.weight_map {
        // Only the name is checked: in the hub's cache, each file is a link to another folder.
        let goes_down = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(&shard).components().all(goes_down) {
            let problem = format!("its shard `{shard}` is not inside its own folder");
            return Err(Fault::new(problem));
        }
        shards.entry(shard).or_default().push(name);
        if shards.len() > MAX_SHARDS {
            let problem = format!("it names more than {MAX_SHARDS} shards");
            return Err(Fault::new(problem));
        }
    }
    Ok(shards)
}
