//! Buffers between guard words, which show an access that strays.

use std::marker::PhantomData;

use tripod::bytemuck::{Pod, cast_slice, cast_slice_mut};
use tripod::{Buffer, Element, Stream, View, ViewMut};

use crate::check::{Check, ensure};

/// What an output holds until it is written. As a float it is a NaN, and so equals nothing.
pub(crate) const POISON: u32 = 0x7fc0_dead;

/// 256 bytes, because a binding starts at a multiple of that.
const GUARD_WORDS: usize = 64;

/// The upper half of every guard word.
const GUARD: u32 = 0x7fd0_0000;

pub(crate) fn is_guard(word: u32) -> bool {
    word >> 16 == GUARD >> 16
}

/// Copies the bytes into elements of another type, whose alignment may be larger.
pub(crate) fn reinterpret<A: Pod, B: Pod>(from: &[A]) -> Vec<B> {
    let mut to = vec![B::zeroed(); size_of_val(from) / size_of::<B>()];
    cast_slice_mut::<B, u8>(&mut to).copy_from_slice(cast_slice(from));
    to
}

/// Binds like a buffer of `T`.
pub(crate) struct Guarded<T> {
    words: Buffer<u32>,
    guard: u32,
    element: PhantomData<T>,
}

impl<T: Element> Guarded<T> {
    /// `serial` makes the guards differ between buffers, so that copying one onto another shows.
    pub(crate) fn new(stream: &Stream, contents: &[u32], serial: u16) -> Check<Self> {
        let guard = GUARD | u32::from(serial);
        let words =
            stream.upload(&[&[guard; GUARD_WORDS], contents, &[guard; GUARD_WORDS]].concat())?;
        Ok(Self {
            words,
            guard,
            element: PhantomData,
        })
    }

    /// The contents, if the guards are intact.
    pub(crate) fn read(&self, stream: &Stream) -> Check<Vec<T>> {
        let words = stream.download(&self.words)?;
        let (before, rest) = words.split_at(GUARD_WORDS);
        let (contents, after) = rest.split_at(rest.len() - GUARD_WORDS);
        for (side, guards) in [("before", before), ("after", after)] {
            ensure!(
                guards.iter().all(|&word| word == self.guard),
                "memory {side} a binding was written"
            );
        }
        Ok(reinterpret(contents))
    }
}

impl<'a, T: Element> From<&'a Guarded<T>> for View<'a, T> {
    fn from(guarded: &'a Guarded<T>) -> Self {
        let inside = guarded
            .words
            .slice(GUARD_WORDS..guarded.words.len() - GUARD_WORDS);
        inside
            .and_then(View::cast)
            .expect("whole elements lie between the guards")
    }
}

impl<'a, T: Element> From<&'a mut Guarded<T>> for ViewMut<'a, T> {
    fn from(guarded: &'a mut Guarded<T>) -> Self {
        let end = guarded.words.len() - GUARD_WORDS;
        let inside = guarded.words.slice_mut(GUARD_WORDS..end);
        inside
            .and_then(ViewMut::cast)
            .expect("whole elements lie between the guards")
    }
}
