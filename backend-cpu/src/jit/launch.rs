//! Calls a kernel's machine code for one thread's workgroups.

use super::frame::{self, Binding, Entry, Header, Launch};
use super::{Argument, Choice, Code, Form};
use crate::grid::Groups;
use crate::memory::Words;
use crate::native::Frame;

/// Code, with bindings that are large enough for it.
pub(crate) struct Ready<'a>(&'a Code, &'a Frame<'a>);

impl Form {
    /// # Safety
    ///
    /// `header` must start a frame for this code whose bindings are filled in and large enough, and the
    /// launch's scratch space must be as planned. Only this thread may use either.
    unsafe fn call(&self, header: *mut Header, launch: Launch) {
        let pool = self.executable.start();
        // SAFETY: the target wrote a function of this type there, for an instruction set that the
        // processor has, and it follows the rules in `memory.rs`.
        unsafe {
            (&raw mut (*header).launch).write(launch);
            std::mem::transmute::<*const u8, Entry>(pool.add(self.entry))(header, pool);
        }
    }
}

impl Code {
    /// Gives `None` if a binding is smaller than the code takes it to be.
    pub(crate) fn with<'a>(&'a self, frame: &'a Frame<'a>) -> Option<Ready<'a>> {
        let fits = |wanted: &Argument| {
            (frame.bindings.get(wanted.index)).is_some_and(|it| it.bytes() >= wanted.min_bytes)
        };
        (self.first.bindings.iter().all(fits)).then_some(Ready(self, frame))
    }

    /// The scratch space is the frame, which the forms share, and then each form's memory. These are
    /// the words at which those two start, and at which it ends.
    fn layout(&self) -> [u64; 3] {
        let second = self.second.as_ref().map(|it| &it.0);
        let start = (self.first.frame_words).max(second.map_or(0, |it| it.frame_words)) as u64;
        let middle = start + self.first.scratch_words;
        [
            start,
            middle,
            middle + second.map_or(0, |it| it.scratch_words),
        ]
    }

    pub(crate) fn scratch_words(&self) -> usize {
        self.layout()[2] as usize
    }
}

impl Ready<'_> {
    /// Runs `groups`, with scratch space that only this thread uses.
    pub(crate) fn run(&self, mut groups: Groups<'_>, scratch: Words<'_>) -> Option<()> {
        let (Self(code, frame), layout) = (self, self.0.layout());
        let header = scratch.part(0, layout[2] * 4)?.start().cast::<Header>();
        if !header.is_aligned() {
            return None;
        }
        let memory = |form: usize| scratch.start().wrapping_add(layout[form] as usize);
        let mut copies = Vec::new();
        for wanted in &code.first.bindings {
            let (index, (offset, stride)) = (wanted.index, wanted.array);
            let mut binding = Binding {
                start: frame.words(index),
                length: frame.array_length(index, offset, stride).into(),
                is_own: 0,
            };
            if let Some((op, start)) = wanted.privatised {
                // SAFETY: the plan of the scratch space has these words for this copy alone.
                let copy = unsafe { frame.privatise(index, op, memory(0).add(start as usize)) };
                (binding.start, binding.is_own) = (copy.words(), copy.is_own().into());
                copies.push(copy);
            }
            let place = header.wrapping_byte_add(frame::binding(index));
            // SAFETY: the frame has room for every binding, and is this thread's.
            unsafe { place.cast::<Binding>().write(binding) };
        }
        let grid = frame.groups.map(u64::from);
        let call = |is_second: bool, first: [u64; 3], count: u64| {
            let second = code.second.as_ref().filter(|_| is_second);
            let launch = Launch {
                scratch: memory(second.is_some().into()),
                count,
                first,
                groups: grid,
            };
            // SAFETY: `Code::with` checked the sizes, and the bindings were filled in just above.
            unsafe { second.map_or(&code.first, |it| &it.0).call(header, launch) };
        };
        while let Some((first, count)) = groups.next_chunk() {
            let mut first = first.map(u64::from);
            match &code.second {
                Some((_, Choice::Faster(trials))) => trials.run(count, |form, count| {
                    call(form == 1, first, count);
                    first = advance(grid, first, count);
                }),
                Some((_, Choice::Merged(each))) if *each <= grid[0] => {
                    merge(grid, first, count, *each, call);
                }
                _ => call(false, first, count),
            }
        }
        Some(())
    }
}

/// The workgroup that comes `count` after another.
fn advance([width, height, _]: [u64; 3], [x, y, z]: [u64; 3], count: u64) -> [u64; 3] {
    let rows = y + (x + count) / width;
    [(x + count) % width, rows % height, z + rows / height]
}

/// Cuts each row of `count` workgroups into merged ones, of `each`, and those before and after them.
/// `call` gets whether they are merged, the first, and how many there are.
fn merge(
    grid: [u64; 3],
    mut first: [u64; 3],
    mut count: u64,
    each: u64,
    mut call: impl FnMut(bool, [u64; 3], u64),
) {
    while count > 0 {
        let [x, y, z] = first;
        let end = grid[0].min(x.saturating_add(count));
        let from = x.next_multiple_of(each).min(end);
        let to = (end - end % each).max(from);
        let pieces = [
            (false, x..from),
            (true, from / each..to / each),
            (false, to..end),
        ];
        for (is_merged, piece) in pieces.into_iter().filter(|it| !it.1.is_empty()) {
            call(is_merged, [piece.start, y, z], piece.end - piece.start);
        }
        (first, count) = (advance(grid, first, end - x), count - (end - x));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_and_aligned_runs_of_workgroups_are_merged() {
        let mut calls = Vec::new();
        super::merge([10, 2, 2], [3, 1, 0], 19, 4, |is_merged, first, count| {
            calls.push((is_merged, first, count));
        });
        let wanted = [
            (false, [3, 1, 0], 1),
            (true, [1, 1, 0], 1),
            (false, [8, 1, 0], 2),
            (true, [0, 0, 1], 2),
            (false, [8, 0, 1], 2),
            (false, [0, 1, 1], 2),
        ];
        assert_eq!(calls, wanted);
    }
}
