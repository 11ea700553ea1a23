//! Loads, stores and atomics for a gang.

/// Lets a vector be moved in one volatile access at any half of a word.
#[repr(C, packed(2))]
#[derive(Clone, Copy)]
pub(super) struct Unaligned<T>(pub(super) T);

/// Defines them over a module's `load`, `load_halves`, `gather`, `scatter`, `load_masked` and
/// `store_masked`. Its `MASKS_STORES` tells whether that last is as quick as a plain store.
macro_rules! access {
    ($with:ident) => {
        $with! {
            /// The lanes of `m` whose index is in range.
            #[inline]
            fn below(m: Mask, index: Ints, bound: u32) -> Mask {
                m & index.simd_lt(bound)
            }

            #[inline]
            pub unsafe fn store(at: *mut u32, a: Ints) {
                // SAFETY: the caller vouches for `LANES` words, and a vector is only its lanes.
                unsafe { at.cast::<Ints>().write_unaligned(a) }
            }

            /// A masked store to this thread's own memory, where no other can see a blend.
            #[inline]
            pub unsafe fn store_own(at: *mut u32, m: Mask, a: Ints) {
                // SAFETY: as in `store`.
                unsafe { store(at, m.select(a, at.cast::<Ints>().read_unaligned())) }
            }

            #[inline]
            pub unsafe fn zero_own(at: *mut u32, words: usize, m: Mask) {
                for word in 0..words {
                    // SAFETY: the caller vouches for `words` per lane.
                    unsafe { store_own(at.add(word * LANES), m, splat_int(0)) }
                }
            }

            /// Gives each lane its word of the `index`th of `count` vectors of its own, or zero.
            #[inline]
            pub unsafe fn load_selected(array: *mut u32, count: u32, stride: usize, index: Ints) -> Ints {
                let mut selected = splat_int(0);
                for at in 0..count {
                    // SAFETY: the caller vouches for `count` vectors, `stride` words apart.
                    selected = index.simd_eq(at).select(unsafe { load(array.add(at as usize * stride)) }, selected);
                }
                selected
            }

            /// The reverse of `load_selected`, for the active lanes.
            #[inline]
            pub unsafe fn store_selected(array: *mut u32, count: u32, stride: usize, index: Ints, m: Mask, a: Ints) {
                for at in 0..count {
                    // SAFETY: as in `load_selected`.
                    unsafe { store_own(array.add(at as usize * stride), m & index.simd_eq(at), a) }
                }
            }

            /// Reads `array[first + lane]`, or zero where that is not below `bound`.
            #[inline]
            pub unsafe fn load_checked(array: *mut u32, first: u32, bound: u32) -> Ints {
                if u64::from(first) + LANES as u64 <= u64::from(bound) {
                    // SAFETY: every lane is below the bound.
                    return unsafe { load(array.add(first as usize)) };
                }
                $crate::simd::access::rarely();
                // SAFETY: only lanes below the bound are read. The bound is below 2^31, so for
                // those lanes the index does not change when `first` is read as signed.
                unsafe { load_masked(array.wrapping_offset(first as i32 as isize), linear(first, 1).simd_lt(bound)) }
            }

            /// Writes `array[first + lane]` for the active lanes below `bound`. `OWN` tells whether the
            /// array is this thread's alone.
            #[inline]
            pub unsafe fn store_checked<const OWN: bool>(array: *mut u32, first: u32, bound: u32, mut m: Mask, a: Ints) {
                if u64::from(first) + LANES as u64 > u64::from(bound) {
                    $crate::simd::access::rarely();
                    m = below(m, linear(first, 1), bound);
                } else if OWN && !MASKS_STORES {
                    // SAFETY: every lane is below the bound.
                    return unsafe { store_own(array.add(first as usize), m, a) };
                }
                // SAFETY: as in `load_checked`.
                unsafe { store_masked(array.wrapping_offset(first as i32 as isize), m, a) }
            }

            /// A gather at constant offsets. Plain loads beat it when every lane is active.
            #[inline]
            pub unsafe fn load_strided(at: *mut u32, offsets: Ints, m: Mask) -> [Ints; 1] {
                if !m.all_true() {
                    // SAFETY: the caller vouches for the words of those lanes.
                    return [unsafe { gather(at, offsets, m) }];
                }
                // SAFETY: as above.
                [each(offsets, |offset| unsafe { at.add(offset as usize).read_volatile() })]
            }

            /// Transposes `SPACING` vectors that hold 2 or 4 words for each lane in turn, and keeps `N`.
            #[inline]
            fn to_columns<const SPACING: usize, const N: usize>(row: impl Fn(usize) -> Ints) -> [Ints; N] {
                let (even, odd) = row(0).deinterleave(row(1));
                let mut columns = [even, odd, even, odd];
                if SPACING == 4 {
                    let (later_even, later_odd) = row(2).deinterleave(row(3));
                    (columns[0], columns[2]) = even.deinterleave(later_even);
                    (columns[1], columns[3]) = odd.deinterleave(later_odd);
                }
                let mut words = [even; N];
                words.copy_from_slice(&columns[..N]);
                words
            }

            /// The reverse of `to_columns`, with three words padded to four.
            #[inline]
            fn to_rows<const N: usize>(words: [Ints; N]) -> [Ints; 4] {
                if N == 1 {
                    return [words[0]; 4];
                }
                let (low, high) = words[0].interleave(words[N.div_ceil(2) % N]);
                let mut rows = [low, high, low, high];
                if N > 2 {
                    let (odd_low, odd_high) = words[1 % N].interleave(words[N - 1]);
                    (rows[0], rows[1]) = low.interleave(odd_low);
                    (rows[2], rows[3]) = high.interleave(odd_high);
                }
                rows
            }

            /// Reads 2 or 4 words at each active lane's offset. The idle ones read at `base`, and get zeros.
            #[inline]
            pub unsafe fn load_rows<const N: usize>(base: *mut u32, offsets: Ints, m: Mask) -> [Ints; N] {
                let offsets = m.select(offsets, splat_int(0)).to_array();
                let mut words = to_columns::<N, N>(|row| {
                    let mut vector = splat_int(0);
                    for at in 0..LANES / N {
                        // SAFETY: the caller vouches for those rows, and a vector is only its lanes.
                        unsafe {
                            let from = base.add(offsets[row * (LANES / N) + at] as usize);
                            $crate::simd::access::copy_row::<N>(from, (&raw mut vector).cast::<u32>().add(at * N), true);
                        }
                    }
                    vector
                });
                for word in &mut words {
                    *word = m.select(*word, splat_int(0));
                }
                words
            }

            /// Writes up to four words at each active lane's offset.
            #[inline]
            pub unsafe fn store_rows<const N: usize>(base: *mut u32, offsets: Ints, m: Mask, words: [Ints; N]) {
                let (offsets, rows) = (offsets.to_array(), to_rows(words));
                for_each_lane::<LANES>(m.to_bitmask(), |lane| {
                    // SAFETY: the caller vouches for the active lanes' rows, and `rows` has every lane's.
                    unsafe {
                        let from = rows.as_ptr().cast::<u32>().add(lane * N.next_power_of_two());
                        $crate::simd::access::copy_row::<N>(from, base.wrapping_add(offsets[lane] as usize), false);
                    }
                });
            }

            /// Reads `N` words from each of `array[first + lane * step]`, which lie `SPACING` words apart.
            /// That is 2 or 4.
            #[inline]
            pub unsafe fn load_interleaved<const SPACING: usize, const N: usize>(
                array: *mut u32,
                first: u32,
                step: u32,
                bound: u32,
                m: Mask,
            ) -> [Ints; N] {
                let stride = SPACING / step as usize;
                // `array` may point inside an element. Whole vectors then reach into the next one.
                let reach = LANES as u64 * u64::from(step) + u64::from(N < stride);
                if u64::from(first) + reach <= u64::from(bound) {
                    // SAFETY: every element that the vectors reach is below the bound.
                    return to_columns::<SPACING, N>(|at| unsafe { load(array.add(first as usize * stride + at * LANES)) });
                }
                $crate::simd::access::rarely();
                let (index, mut words) = (linear(first, step), [splat_int(0); N]);
                for (at, word) in words.iter_mut().enumerate() {
                    // SAFETY: only active lanes' elements below the bound are read.
                    *word = unsafe { gather(array.add(at), index * stride as u32, below(m, index, bound)) };
                }
                words
            }

            /// The reverse of `load_interleaved`, where the active lanes' words leave no gaps.
            #[inline]
            pub unsafe fn store_interleaved<const N: usize>(array: *mut u32, first: u32, step: u32, bound: u32, m: Mask, words: [Ints; N]) {
                let (index, stride) = (linear(first, step), N / step as usize);
                if !m.all_true() || u64::from(first) + LANES as u64 * u64::from(step) > u64::from(bound) {
                    // SAFETY: only elements below the bound are written.
                    return unsafe { store_rows(array, index * stride as u32, below(m, index, bound), words) };
                }
                for (at, &row) in to_rows(words)[..N].iter().enumerate() {
                    // SAFETY: every lane is active and below the bound.
                    unsafe { store(array.add(first as usize * stride + at * LANES), row) }
                }
            }

            #[inline]
            pub unsafe fn gather_halves(base: *mut u16, offsets: Ints, m: Mask) -> Ints {
                let mut halves = splat_int(0);
                for_each_lane::<LANES>(m.to_bitmask(), |lane| {
                    // SAFETY: the caller vouches for the halves of the active lanes.
                    halves[lane] = unsafe { base.wrapping_add(offsets[lane] as usize).read_volatile() }.into();
                });
                halves
            }

            #[inline]
            pub unsafe fn scatter_halves(base: *mut u16, offsets: Ints, m: Mask, a: Ints) {
                for_each_lane::<LANES>(m.to_bitmask(), |lane| {
                    // SAFETY: as in `gather_halves`.
                    unsafe { base.wrapping_add(offsets[lane] as usize).write_volatile(a[lane] as u16) }
                });
            }

            /// Like `load_checked`.
            #[inline]
            pub unsafe fn load_checked_halves(array: *mut u16, first: u32, bound: u32) -> Ints {
                if u64::from(first) + LANES as u64 > u64::from(bound) {
                    $crate::simd::access::rarely();
                    let index = linear(first, 1);
                    // SAFETY: only lanes below the bound are read.
                    return unsafe { gather_halves(array, index, index.simd_lt(bound)) };
                }
                // SAFETY: every lane is below the bound.
                unsafe { load_halves(array.add(first as usize)) }
            }

            /// Like `store_checked`.
            #[inline]
            pub unsafe fn store_checked_halves(array: *mut u16, first: u32, bound: u32, m: Mask, a: Ints) {
                if m.all_true() && u64::from(first) + LANES as u64 <= u64::from(bound) {
                    let halves = a.to_array().map(|word| word as u16);
                    // SAFETY: every lane is active and below the bound.
                    unsafe { array.add(first as usize).cast::<[u16; LANES]>().write(halves) }
                } else {
                    let index = linear(first, 1);
                    // SAFETY: only lanes below the bound are written.
                    unsafe { scatter_halves(array, index, below(m, index, bound), a) }
                }
            }

            /// Applies an atomic operation for each active lane in turn, and puts the old values in `old`.
            #[inline]
            pub unsafe fn update<W: Copy, V: std::ops::IndexMut<usize, Output = W>>(
                base: *mut W,
                offsets: Ints,
                m: Mask,
                [a, b, mut old]: [V; 3],
                apply: impl Fn(*mut W, W, W) -> W,
            ) -> V {
                // The offsets must come through memory. If they are extracted from a vector, Zen 4
                // guesses that each lane has the word of the one before, and takes 13 times as long.
                let offsets = offsets.to_array();
                let offsets = std::hint::black_box(&offsets);
                for_each_lane::<LANES>(m.to_bitmask(), |lane| {
                    // SAFETY: the caller vouches for the active lanes' words.
                    let word = unsafe { base.add(offsets[lane] as usize) };
                    old[lane] = apply(word, a[lane], b[lane]);
                });
                old
            }
        }
    };
}

/// Defines `load`, `store_whole` and `load_halves` over a module's `Register` and `HalfRegister`.
macro_rules! load_one_register {
    ($with:ident) => {
        $with! {
            #[inline]
            pub unsafe fn load(at: *mut u32) -> Ints {
                // SAFETY: the caller vouches for `LANES` words, and a vector is only its lanes.
                unsafe { transmute::<Register, Ints>(at.cast::<Unaligned<Register>>().read_volatile().0) }
            }

            /// Being volatile, it stays one store. LLVM would split that of a vector that was built lane by lane.
            #[inline]
            pub unsafe fn store_whole(at: *mut u32, a: Ints) {
                // SAFETY: as in `load`.
                unsafe { at.cast::<Unaligned<Register>>().write_volatile(Unaligned(transmute::<Ints, Register>(a))) }
            }

            #[inline]
            pub(super) unsafe fn load_halves(at: *mut u16) -> Ints {
                // SAFETY: the caller vouches for `LANES` halves, and a register is only its lanes.
                let halves = unsafe {
                    transmute::<HalfRegister, [u16; LANES]>(at.cast::<Unaligned<HalfRegister>>().read_volatile().0)
                };
                Ints::load_array(token(), halves.map(u32::from))
            }
        }
    };
}

/// Defines `scatter` for an instruction set that has none.
macro_rules! scatter_by_lane {
    ($with:ident) => {
        $with! {
            #[inline]
            pub unsafe fn scatter(base: *mut u32, offsets: Ints, m: Mask, a: Ints) {
                for_each_lane::<LANES>(m.to_bitmask(), |lane| {
                    // SAFETY: the caller vouches for the words of the active lanes.
                    unsafe { base.wrapping_add(offsets[lane] as usize).write_volatile(a[lane]) }
                });
            }
        }
    };
}

/// Copies one to four words in as few accesses as it can. Those to the buffer are volatile.
#[inline(always)]
pub(super) unsafe fn copy_row<const N: usize>(from: *const u32, to: *mut u32, reads_buffer: bool) {
    #[inline(always)]
    unsafe fn copy<T: Copy>(from: *const u32, to: *mut u32, reads_buffer: bool) {
        let (from, to) = (from.cast::<Unaligned<T>>(), to.cast::<Unaligned<T>>());
        // SAFETY: as below.
        unsafe {
            match reads_buffer {
                true => to.write(from.read_volatile()),
                false => to.write_volatile(from.read()),
            }
        }
    }
    // SAFETY: the caller vouches for `N` words at each place.
    unsafe {
        match N {
            1 => copy::<u32>(from, to, reads_buffer),
            4 => copy::<super::baseline::Register>(from, to, reads_buffer),
            _ => copy::<u64>(from, to, reads_buffer),
        }
        if N == 3 {
            copy::<u32>(from.add(2), to.add(2), reads_buffer);
        }
    }
}

/// Marks the path that calls it as unlikely.
#[cold]
#[inline]
pub(super) fn rarely() {}

#[inline(always)]
pub(super) fn for_each_lane<const LANES: usize>(mut active: u64, mut visit: impl FnMut(usize)) {
    if active == (1 << LANES) - 1 {
        for lane in 0..LANES {
            visit(lane);
        }
        return;
    }
    while active != 0 {
        visit(active.trailing_zeros() as usize % LANES);
        active &= active - 1;
    }
}
