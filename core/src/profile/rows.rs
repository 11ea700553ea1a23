//! Groups work into a profile's rows, and labels them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{ProfileRow, Size, Span, Transfer, Work};
use crate::kernel::KernelData;
use crate::raw::Device;
use crate::{Execution, Kernel};

#[derive(Default)]
pub(super) struct Rows {
    rows: Vec<Row>,
    /// Each kernel's row, keyed by address. The weak reference keeps that address from being
    /// reused.
    known: HashMap<usize, (Weak<KernelData>, usize)>,
}

struct Row {
    totals: ProfileRow,
    origin: Origin,
}

/// What a kernel was made from. One that is compiled again and again still has one row.
#[derive(Default, PartialEq)]
struct Origin {
    module: String,
    /// Its files, aliases and overrides.
    parts: Vec<String>,
    text_hash: u64,
    /// The name of the host routine that ran in its place.
    routine: Option<String>,
}

impl Origin {
    fn of(kernel: &Kernel, execution: &Execution) -> Self {
        let files = kernel.files().files().map(|(name, text)| {
            let alias = text.trim().strip_prefix("alias ");
            match alias.filter(|_| name == "aliases") {
                Some(alias) => alias.trim_end_matches(';').to_owned(),
                None => name.rsplit(['/', '\\']).next().unwrap_or(name).to_owned(),
            }
        });
        let overrides = kernel.interface().overrides.iter();
        let overrides = overrides.map(|(name, value)| format!("{name} = {value}"));
        let mut hasher = DefaultHasher::new();
        kernel.source().hash(&mut hasher);
        let routine = kernel
            .host_routine_name()
            .filter(|_| *execution == Execution::Twin);
        Self {
            module: kernel.module().to_owned(),
            parts: files.chain(overrides).collect(),
            text_hash: hasher.finish(),
            routine: routine.map(str::to_owned),
        }
    }
}

impl Rows {
    pub(super) fn index_of(&mut self, backend: &dyn Device, work: Work<'_>) -> usize {
        let name = match work {
            Work::Launch(kernel, loaded, _) => {
                let address = Arc::as_ptr(&kernel.0).addr();
                if let Some((_, index)) = self.known.get(&address) {
                    return *index;
                }
                let execution = backend.execution(loaded);
                let origin = Origin::of(kernel, &execution);
                let index = self.find_or_add(kernel.name(), Some(execution), origin);
                self.known
                    .retain(|_, (kernel, _)| kernel.strong_count() > 0);
                let known = (Arc::downgrade(&kernel.0), index);
                self.known.insert(address, known);
                return index;
            }
            Work::Transfer(Transfer::Write, _) => "(write)",
            Work::Transfer(Transfer::Read, _) => "(read)",
            Work::Transfer(Transfer::Copy, _) => "(copy)",
            Work::Transfer(Transfer::Fill, _) => "(fill)",
            Work::Transfer(Transfer::Zero, _) => "(zero)",
            Work::Raw => "(raw)",
        };
        self.find_or_add(name, None, Origin::default())
    }

    fn find_or_add(&mut self, name: &str, execution: Option<Execution>, origin: Origin) -> usize {
        let found = self.rows.iter().position(|row| {
            row.totals.name == name && row.totals.execution == execution && row.origin == origin
        });
        found.unwrap_or_else(|| {
            let totals = ProfileRow {
                name: name.to_owned(),
                label: String::new(),
                module: origin.module.clone(),
                execution,
                calls: 0,
                total: Duration::ZERO,
                longest: Duration::ZERO,
                bytes: 0,
            };
            self.rows.push(Row { totals, origin });
            self.rows.len() - 1
        })
    }

    pub(super) fn count(&mut self, span: &Span) {
        let row = &mut self.rows[span.row].totals;
        row.calls += 1;
        row.total = row.total.saturating_add(span.time);
        row.longest = row.longest.max(span.time);
        if let Size::Bytes(bytes) = span.size {
            row.bytes = row.bytes.saturating_add(bytes);
        }
    }

    /// The name, what tells it apart from other rows of that name, and its host routine.
    fn label(&self, row: &Row) -> String {
        let name = &row.totals.name;
        let same_name = || self.rows.iter().filter(|it| it.totals.name == *name);
        let parts = row.origin.parts.iter();
        let own = parts.filter(|part| !same_name().all(|it| it.origin.parts.contains(part)));
        let label = match own.map(String::as_str).collect::<Vec<_>>().join(", ") {
            own if own.is_empty() => name.clone(),
            own => format!("{name} [{own}]"),
        };
        match &row.origin.routine {
            Some(routine) => format!("{label} by {routine}"),
            None => label,
        }
    }

    /// The rows sorted by descending time, and each old row's new index.
    pub(super) fn into_sorted(self) -> (Vec<ProfileRow>, Vec<usize>) {
        let mut uses = HashMap::new();
        let labelled = self.rows.iter().map(|row| {
            let label = self.label(row);
            let number = uses.entry(label.clone()).or_insert(0);
            *number += 1;
            ProfileRow {
                label: match number {
                    1 => label,
                    _ => format!("{label} #{number}"),
                },
                ..row.totals.clone()
            }
        });
        let mut rows: Vec<_> = labelled.enumerate().collect();
        rows.sort_by_key(|(_, row)| Reverse(row.total));
        let mut new_indexes = vec![0; rows.len()];
        for (new, (old, _)) in rows.iter().enumerate() {
            new_indexes[*old] = new;
        }
        (rows.into_iter().map(|(_, row)| row).collect(), new_indexes)
    }
}
