//! A profile in Chrome's trace format.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::Duration;

use super::{Profile, Size};

impl Profile {
    /// The timeline as JSON in Chrome's trace format, which <https://ui.perfetto.dev> opens.
    ///
    /// Each stream is a track. A long run has only its last 100,000 calls here, and the device's
    /// name then says so.
    #[must_use]
    pub fn trace_json(&self) -> String {
        Trace(self).to_string()
    }
}

struct Trace<'a>(&'a Profile);

impl fmt::Display for Trace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Profile {
            device,
            rows,
            spans,
            ..
        } = self.0;
        let title = match (spans.len() as u64, self.0.calls()) {
            (kept, all) if kept < all => format!("{device}: the last {kept} of {all} calls"),
            _ => device.clone(),
        };
        write!(
            f,
            "{{\"traceEvents\":[\n\
             {{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{{\"name\":{}}}}}",
            Text(&title)
        )?;

        let first = spans.iter().map(|span| span.start).min().unwrap_or(0);
        let mut stream_ends = BTreeMap::new();
        for span in spans {
            // Perfetto drops a slice that overlaps the one before it, even by a rounding error.
            let busy_until = stream_ends.entry(span.stream).or_insert(0);
            let start = span.start.saturating_sub(first);
            let end = start.saturating_add(nanos(span.time)).max(*busy_until);
            let start = start.max(std::mem::replace(busy_until, end));
            let row = &rows[span.row];
            write!(
                f,
                ",\n{{\"ph\":\"X\",\"pid\":1,\"tid\":{},\"name\":{},\"cat\":{},\"ts\":{},\"dur\":{}",
                track(span.stream),
                Text(&row.label),
                Text(row.how().unwrap_or("memory")),
                Micros(start),
                Micros(end - start),
            )?;
            match span.size {
                Size::Groups(groups) => write!(f, ",\"args\":{{\"workgroups\":{groups:?}}}}}"),
                Size::Bytes(bytes) => write!(f, ",\"args\":{{\"bytes\":{bytes}}}}}"),
                Size::Unknown => f.write_char('}'),
            }?;
        }
        for &stream in stream_ends.keys() {
            write!(
                f,
                ",\n{{\"ph\":\"M\",\"pid\":1,\"tid\":{},\"name\":\"thread_name\",\
                 \"args\":{{\"name\":\"stream {stream}\"}}}}",
                track(stream)
            )?;
        }
        f.write_str("\n]}\n")
    }
}

/// Thread 0 is the idle task to Perfetto, and thread 1 the main one of process 1.
fn track(stream: u32) -> u64 {
    u64::from(stream) + 2
}

pub(super) fn nanos(time: Duration) -> i64 {
    time.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// Nanoseconds that are not negative, written exactly in microseconds.
struct Micros(i64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// A JSON string.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.chars().try_for_each(|character| match character {
            '"' | '\\' => write!(f, "\\{character}"),
            ..' ' => write!(f, "\\u{:04x}", u32::from(character)),
            _ => f.write_char(character),
        })?;
        f.write_char('"')
    }
}
