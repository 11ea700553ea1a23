//! Takes exported functions out of a shared library.

const DYNAMIC_SYMBOLS: usize = 11;
const SECTION_HEADER_SIZE: usize = 64;

/// Changes `name` in the dynamic string table of a little-endian 64-bit ELF file, so that `dlsym`
/// cannot match it. Returns none if the file is of another kind, or has no such name.
pub fn hide(file: &mut [u8], name: &str) -> Option<()> {
    let strings = dynamic_strings(file)?;
    let strings = file.get_mut(strings)?;
    let terminated = format!("{name}\0");
    let mut candidates = strings.windows(terminated.len());
    let at = candidates.position(|bytes| bytes == terminated.as_bytes())?;
    strings[at] = b'_';
    Some(())
}

fn dynamic_strings(file: &[u8]) -> Option<std::ops::Range<usize>> {
    if !file.starts_with(b"\x7fELF\x02\x01") {
        return None;
    }
    let (table, count) = (field(file, 0x28, 8)?, field(file, 0x3c, 2)?);
    let mut sections = file
        .get(table..)?
        .chunks_exact(SECTION_HEADER_SIZE)
        .take(count);
    let is_symbols = |section: &&[u8]| field(section, 0x04, 4) == Some(DYNAMIC_SYMBOLS);
    let linked = field(sections.clone().find(is_symbols)?, 0x28, 4)?;
    let strings = sections.nth(linked)?;
    let (start, size) = (field(strings, 0x18, 8)?, field(strings, 0x20, 8)?);
    Some(start..start.checked_add(size)?)
}

fn field(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    let mut value = [0; 8];
    value[..size].copy_from_slice(bytes.get(at..at + size)?);
    u64::from_le_bytes(value).try_into().ok()
}
