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
        (self.forms[0].bindings.iter().all(fits)).then_some(Ready(self, frame))
    }

    /// The scratch space is the frame, which the forms share, and then each form's memory. This is
    /// the word at which that of one starts, or after the last form its end.
    fn memory_start(&self, form: usize) -> u64 {
        let frame = self.forms.iter().map(|it| it.frame_words as u64).max();
        let earlier = self.forms[..form].iter().map(|it| it.scratch_words);
        frame.into_iter().chain(earlier).sum()
    }

    pub(crate) fn scratch_words(&self) -> usize {
        self.memory_start(self.forms.len()) as usize
    }
}

impl Ready<'_> {
    /// Runs `groups`, with scratch space that only this thread uses.
    pub(crate) fn run(&self, mut groups: Groups<'_>, scratch: Words<'_>) -> Option<()> {
        let Self(code, frame) = self;
        let header = scratch
            .part(0, code.scratch_words() as u64 * 4)?
            .start()
            .cast::<Header>();
        if !header.is_aligned() {
            return None;
        }
        let memory = |form: usize| {
            scratch
                .start()
                .wrapping_add(code.memory_start(form) as usize)
        };
        let mut copies = Vec::new();
        for wanted in &code.forms[0].bindings {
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
        let call = |form: usize, first: [u64; 3], count: u64| {
            let launch = Launch {
                scratch: memory(form),
                count,
                first,
                groups: grid,
            };
            // SAFETY: `Code::with` checked the sizes, and the bindings were filled in just above.
            unsafe { code.forms[form].call(header, launch) };
        };
        while let Some((first, count)) = groups.next_chunk() {
            let mut first = first.map(u64::from);
            match &code.choice {
                Choice::Fastest(trials) => trials.run(count, |form, count| {
                    call(form, first, count);
                    first = advance(grid, first, count);
                }),
                Choice::Merged(each) if *each <= grid[0] => {
                    merge(grid, first, count, *each, call);
                }
                _ => call(0, first, count),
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
/// `call` gets the form, the first, and how many there are.
fn merge(
    grid: [u64; 3],
    mut first: [u64; 3],
    mut count: u64,
    each: u64,
    mut call: impl FnMut(usize, [u64; 3], u64),
) {
    while count > 0 {
        let [x, y, z] = first;
        let end = grid[0].min(x.saturating_add(count));
        let from = x.next_multiple_of(each).min(end);
        let to = (end - end % each).max(from);
        let pieces = [(0, x..from), (1, from / each..to / each), (0, to..end)];
        for (form, piece) in pieces.into_iter().filter(|it| !it.1.is_empty()) {
            call(form, [piece.start, y, z], piece.end - piece.start);
        }
        (first, count) = (advance(grid, first, end - x), count - (end - x));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_and_aligned_runs_of_workgroups_are_merged() {
        let mut calls = Vec::new();
        super::merge([10, 2, 2], [3, 1, 0], 19, 4, |form, first, count| {
            calls.push((form, first, count));
        });
        let wanted = [
            (0, [3, 1, 0], 1),
            (1, [1, 1, 0], 1),
            (0, [8, 1, 0], 2),
            (1, [0, 0, 1], 2),
            (0, [8, 0, 1], 2),
            (0, [0, 1, 1], 2),
        ];
        assert_eq!(calls, wanted);
    }
}
