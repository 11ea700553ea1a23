//! Loads, stores and atomics for a gang.

/// Lets a vector be read in one volatile access at any half of a word.
#[repr(C, packed(2))]
#[derive(Clone, Copy)]
pub(super) struct Unaligned<T>(pub(super) T);

/// Defines them over a module's `Register`, `HalfRegister`, `gather`, `scatter`, `load_masked`
/// and `store_masked`.
macro_rules! access {
    ($with:ident) => {
        $with! {
            /// Each lane's offset, after `index` steps of `words`.
            #[inline]
            pub fn advance(offsets: Ints, index: Ints, words: usize) -> Ints {
                offsets + index * words as u32
            }

            /// The lanes of `m` whose index is in range.
            #[inline]
            pub fn below(m: Mask, index: Ints, bound: u32) -> Mask {
                m & index.simd_lt(bound)
            }

            #[inline]
            pub unsafe fn load(at: *mut u32) -> Ints {
                // SAFETY: the caller vouches for `LANES` words, and a vector is only its lanes.
                unsafe { transmute::<Register, Ints>(at.cast::<Unaligned<Register>>().read_volatile().0) }
            }

            #[inline]
            pub unsafe fn store(at: *mut u32, a: Ints) {
                // SAFETY: as in `load`.
                unsafe { at.cast::<Register>().write_unaligned(transmute::<Ints, Register>(a)) }
            }

            /// A masked store to private memory, where no other thread can see a blend.
            #[inline]
            pub unsafe fn store_own(at: *mut u32, m: Mask, a: Ints) {
                // SAFETY: the caller vouches for `LANES` words.
                unsafe { store(at, m.select(a, load(at))) }
            }

            #[inline]
            pub unsafe fn zero_own(at: *mut u32, words: usize, m: Mask) {
                for word in 0..words {
                    // SAFETY: the caller vouches for `words` per lane.
                    unsafe { store_own(at.add(word * LANES), m, splat_int(0)) }
                }
            }

            /// Reads `array[first + lane]`, or zero where that is not below `bound`.
            #[inline]
            pub unsafe fn load_run(array: *mut u32, first: u32, bound: u32) -> Ints {
                if u64::from(first) + LANES as u64 <= u64::from(bound) {
                    // SAFETY: every lane is below the bound.
                    return unsafe { load(array.add(first as usize)) };
                }
                $crate::simd::access::rarely();
                // SAFETY: only lanes below the bound are read. The bound is below 2^31, so for
                // those lanes the index does not change when `first` is read as signed.
                unsafe { load_masked(array.wrapping_offset(first as i32 as isize), linear(first, 1).simd_lt(bound)) }
            }

            /// Writes `array[first + lane]` for the active lanes below `bound`.
            #[inline]
            pub unsafe fn store_run(array: *mut u32, first: u32, bound: u32, mut m: Mask, a: Ints) {
                if u64::from(first) + LANES as u64 > u64::from(bound) {
                    $crate::simd::access::rarely();
                    m = below(m, linear(first, 1), bound);
                }
                // SAFETY: as in `load_run`.
                unsafe { store_masked(array.wrapping_offset(first as i32 as isize), m, a) }
            }

            /// Reads `N` words from each of consecutive elements of `STRIDE` words, which is 2 or 4.
            #[inline]
            pub unsafe fn load_strided<const STRIDE: usize, const N: usize>(
                array: *mut u32,
                first: u32,
                bound: u32,
            ) -> [Ints; N] {
                let mut words = [splat_int(0); N];
                // `array` may point inside an element. Whole vectors then reach into the next one.
                let reach = LANES as u64 + u64::from(N < STRIDE);
                if u64::from(first) + reach <= u64::from(bound) {
                    // SAFETY: every element that the vectors reach is below the bound.
                    let row = |at: usize| unsafe { load(array.add(first as usize * STRIDE + at * LANES)) };
                    let (even, odd) = row(0).deinterleave(row(1));
                    let mut columns = [even, odd, even, odd];
                    if STRIDE == 4 {
                        let (later_even, later_odd) = row(2).deinterleave(row(3));
                        (columns[0], columns[2]) = even.deinterleave(later_even);
                        (columns[1], columns[3]) = odd.deinterleave(later_odd);
                    }
                    words.copy_from_slice(&columns[..N]);
                } else {
                    $crate::simd::access::rarely();
                    let index = linear(first, 1);
                    for (at, word) in words.iter_mut().enumerate() {
                        // SAFETY: only elements below the bound are read.
                        *word = unsafe { gather(array.add(at), index * STRIDE as u32, index.simd_lt(bound)) };
                    }
                }
                words
            }

            /// The reverse of `load_strided`, for the active lanes.
            #[inline]
            pub unsafe fn store_strided<const STRIDE: usize, const N: usize>(
                array: *mut u32,
                first: u32,
                bound: u32,
                m: Mask,
                words: [Ints; N],
            ) {
                if N == STRIDE && m.all_true() && u64::from(first) + LANES as u64 <= u64::from(bound) {
                    let (low, high) = words[0].interleave(words[N / 2]);
                    let mut rows = [low, high, low, high];
                    if N == 4 {
                        let (odd_low, odd_high) = words[1 % N].interleave(words[N - 1]);
                        (rows[0], rows[1]) = low.interleave(odd_low);
                        (rows[2], rows[3]) = high.interleave(odd_high);
                    }
                    for (at, &row) in rows[..N].iter().enumerate() {
                        // SAFETY: all of each element is written, and all are below the bound.
                        unsafe { store(array.add(first as usize * N + at * LANES), row) }
                    }
                } else {
                    let index = linear(first, 1);
                    for (at, &word) in words.iter().enumerate() {
                        // SAFETY: only elements below the bound are written.
                        unsafe { scatter(array.add(at), index * STRIDE as u32, below(m, index, bound), word) }
                    }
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

            /// Like `load_run`.
            #[inline]
            pub unsafe fn load_half_run(array: *mut u16, first: u32, bound: u32) -> Ints {
                if u64::from(first) + LANES as u64 > u64::from(bound) {
                    $crate::simd::access::rarely();
                    let index = linear(first, 1);
                    // SAFETY: only lanes below the bound are read.
                    return unsafe { gather_halves(array, index, index.simd_lt(bound)) };
                }
                // SAFETY: every lane is below the bound, and a register is only its lanes.
                let halves = unsafe {
                    let run = array.add(first as usize).cast::<Unaligned<HalfRegister>>();
                    transmute::<HalfRegister, [u16; LANES]>(run.read_volatile().0)
                };
                Ints::load_array(token(), halves.map(u32::from))
            }

            /// Like `store_run`.
            #[inline]
            pub unsafe fn store_half_run(array: *mut u16, first: u32, bound: u32, m: Mask, a: Ints) {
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

            /// Applies an atomic operation for each active lane in turn, and gives the old values.
            #[inline]
            pub unsafe fn update(
                base: *mut u32,
                offsets: Ints,
                m: Mask,
                [a, b]: [Ints; 2],
                apply: impl Fn(&AtomicU32, u32, u32) -> u32,
            ) -> Ints {
                let mut old = splat_int(0);
                for_each_lane::<LANES>(m.to_bitmask(), |lane| {
                    // SAFETY: the caller vouches for the words of the active lanes.
                    let word = unsafe { AtomicU32::from_ptr(base.add(offsets[lane] as usize)) };
                    old[lane] = apply(word, a[lane], b[lane]);
                });
                old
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
