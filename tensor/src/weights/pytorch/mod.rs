//! The two containers of `torch.save`. Each has a pickle of the saved object, whose tensors are
//! views of *storages* that lie elsewhere in the file.

mod pickle;
mod state_dict;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use rawzip::{CompressionMethod, ZipArchive};

use self::pickle::{Object, Pickle};
use self::view::Storage;
use super::{Fault, Source, Table, checksum, expect_length};

/// The number that a legacy file pickles first.
const MAGIC: [u8; 10] = [0x6c, 0xfc, 0x9c, 0x46, 0xf9, 0x20, 0x6a, 0xa8, 0x50, 0x19];
/// With the longest name, this bounds the memory that a directory takes.
const MAX_RECORDS: usize = 1 << 17;
const MAX_RECORD_NAME_BYTES: usize = 64;

/// A file within the archive.
struct Record {
    bytes: Range<u64>,
    crc: u32,
    is_compressed: bool,
}

/// The format since PyTorch 1.6.
pub(super) fn read_zip(source: &mut dyn Source, length: u64) -> Result<Table, Fault> {
    let records = directory(source)?;
    if records.contains_key("constants.pkl") {
        return Err(Fault::new(
            "it is a TorchScript program; save its weights with \
             `torch.save(torch.jit.load(path).state_dict(), \"weights.pth\")`",
        ));
    }
    if !records.contains_key("data.pkl") {
        return Err(Fault::new(
            "it is a zip archive with no `data.pkl`, so `torch.save` did not write it; unpack it, \
             or save the model's `state_dict()` from the program that made it",
        ));
    }
    let mut unread = length;
    // The bytes of a record, once they have been checked.
    let mut check = |source: &mut dyn Source, name: &str| {
        let damaged = |how| Fault::damaged(format!("its record `{name}` {how}"));
        let record = records.get(name).ok_or_else(|| damaged("is missing"))?;
        if record.is_compressed {
            return Err(Fault::new(
                "another program has compressed its records; load it and save it again with \
                 `torch.save`",
            ));
        }
        if record.bytes.end > length {
            return Err(damaged("goes past the end of the file"));
        }
        // Records that overlapped could take quadratic time.
        let left = unread.checked_sub(record.bytes.end - record.bytes.start);
        unread = left.ok_or_else(|| damaged("overlaps others"))?;
        // PyTorch can be told to write no checksums.
        if record.crc != 0 && checksum(source, record.bytes.clone())? != record.crc {
            return Err(damaged("does not match its checksum"));
        }
        source.seek(SeekFrom::Start(record.bytes.start))?;
        Ok(record.bytes.clone())
    };
    if records.contains_key("byteorder") {
        let mut order = [0; 3];
        check(source, "byteorder")?;
        source.read_exact(&mut order)?;
        if &order == b"big" {
            let problem = "it is big-endian; load and save it again on a little-endian machine";
            return Err(Fault::new(problem));
        }
    }
    let bytes = check(source, "data.pkl")?;
    let pickle = Pickle::read(&mut BufReader::new(source.take(bytes.end - bytes.start)))?;
    let (views, mut storages) = (state_dict::views(&pickle)?, BTreeMap::new());
    for key in BTreeSet::from_iter(views.iter().map(|it| it.1.storage.key)) {
        storages.insert(key, check(source, &format!("data/{key}"))?);
    }
    view::table(views, &storages)
}

/// The records, by their paths within the one folder that holds them all.
fn directory(source: &mut dyn Source) -> Result<BTreeMap<String, Record>, Fault> {
    let damaged = |error: rawzip::Error| {
        Fault::new(format!(
            "it is a zip archive, as `torch.save` writes, but is cut short or damaged ({error}); \
             copy or download it again"
        ))
    };
    let (mut buffer, mut records) = (vec![0; rawzip::RECOMMENDED_BUFFER_SIZE], BTreeMap::new());
    let archive = ZipArchive::from_seekable(source, &mut buffer).map_err(damaged)?;
    let mut entries = archive.entries(&mut buffer);
    for _ in 0..MAX_RECORDS {
        let Some(entry) = entries.next_entry().map_err(damaged)? else {
            return Ok(records);
        };
        let path = entry.file_path();
        let path = String::from_utf8_lossy(path.as_bytes());
        let name = path.split_once('/').map(|it| it.1);
        if let Some(name) = name.filter(|it| it.len() <= MAX_RECORD_NAME_BYTES) {
            let body = archive.get_entry(entry.wayfinder()).map_err(damaged)?;
            let (start, end) = body.compressed_data_range();
            let record = Record {
                bytes: start..end,
                crc: entry.crc32(),
                is_compressed: entry.compression_method() != CompressionMethod::STORE,
            };
            records.insert(name.to_owned(), record);
        }
    }
    let problem = format!("it is a zip archive of more than {MAX_RECORDS} files");
    Err(Fault::new(problem))
}

/// The older format: pickles of the magic number, a version, the machine's sizes, the saved object
/// and the storages' keys, and then each storage after its number of elements.
pub(super) fn read_legacy(source: &mut dyn Source, length: u64) -> Result<Table, Fault> {
    let (mut input, mut start) = (BufReader::new(source), [0; 32]);
    input.read_exact(&mut start)?;
    if !start.windows(MAGIC.len()).any(|it| it == MAGIC) {
        return Err(Fault::new(
            "it is a plain pickle, such as detectron2's .pkl, and not from `torch.save`; if you \
             trust it, load it in Python, turn its arrays into tensors with `torch.from_numpy`, and \
             save a dict of those with `torch.save`",
        ));
    }
    input.rewind()?;
    for _ in 0..3 {
        Pickle::read(&mut input)?;
    }
    let pickle = Pickle::read(&mut input)?;
    let views = state_dict::views(&pickle)?;
    // Storages outside the state dict count too, since they lie between its own.
    let declared = pickle.objects.iter().filter_map(|object| match object {
        Object::Persistent(id) => Storage::of(&pickle, *id).map(|it| (it.key, it)),
        _ => None,
    });
    let (declared, keys) = (BTreeMap::from_iter(declared), Pickle::read(&mut input)?);
    let (mut storages, mut end) = (BTreeMap::new(), input.stream_position()?);
    let source = input.into_inner();
    for &key in keys.list(keys.root).unwrap_or_default() {
        let Some(storage) = keys.text(key).and_then(|key| declared.get(key)) else {
            return Err(Fault::damaged("it lists a storage that nothing uses"));
        };
        let bytes = storage.bytes()?;
        let start = end + 8;
        end = start.saturating_add(bytes);
        expect_length(length, end)?;
        if read_count(source, start - 8)? != storage.count as u64 {
            let how = format!("its storage `{}` has two sizes", storage.key);
            return Err(Fault::damaged(how));
        }
        storages.insert(storage.key, start..end);
    }
    view::table(views, &storages)
}

fn read_count(source: &mut dyn Source, at: u64) -> io::Result<u64> {
    let mut count = [0; 8];
    source.seek(SeekFrom::Start(at))?;
    source.read_exact(&mut count)?;
    Ok(u64::from_le_bytes(count))
}
