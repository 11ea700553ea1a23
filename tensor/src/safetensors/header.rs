//! Checks a file's header against its length, and a checkpoint's checksum.

use std::io::Read;

use ::safetensors::tensor::Metadata;

use super::CHECKSUM;
use crate::weights::{Entry, Fault, Source, Table, checksum, expect_length};

/// The file starts with a header's length that is within the limit.
pub(crate) fn read_header(source: &mut dyn Source, length: u64) -> Result<Table, Fault> {
    let mut start = [0; 8];
    source.read_exact(&mut start)?;
    let header_bytes = u64::from_le_bytes(start);
    let data_start = header_bytes.saturating_add(8);
    expect_length(length, data_start)?;
    // This fails cleanly if there is no memory.
    let mut header = Vec::new();
    source.take(header_bytes).read_to_end(&mut header)?;
    let header: Metadata = serde_json::from_slice(&header)
        .map_err(|error| Fault::new(format!("its safetensors header is damaged: {error}")))?;

    let end = data_start.saturating_add(header.data_len() as u64);
    expect_length(length, end)?;
    if length > end {
        let problem = format!("it is damaged: it has {length} bytes, but its header says {end}");
        return Err(Fault::new(problem));
    }
    if header.info(CHECKSUM).is_some() {
        let (found, mut stored) = (checksum(source, 0..length - 4)?, [0; 4]);
        source.read_exact(&mut stored)?;
        if u32::from_le_bytes(stored) != found {
            return Err(Fault::damaged("its checksum does not match"));
        }
    }
    let entry = |name: String| {
        let info = header.info(&name)?;
        let (start, end) = info.data_offsets;
        let entry = Entry {
            dtype: info.dtype,
            shape: info.shape.clone(),
            bytes: data_start + start as u64..data_start + end as u64,
            strides: None,
        };
        Some((name, entry))
    };
    Ok(Table {
        entries: header.offset_keys().into_iter().filter_map(entry).collect(),
        metadata: header.metadata().clone().unwrap_or_default(),
    })
}
