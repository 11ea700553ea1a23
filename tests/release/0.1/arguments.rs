//! What 0.1's sealed traits took, which rustdoc does not list. Never edit it.

use std::ops::RangeFull;

use tripod_tensor::{Axes, Data, Keep, Operand, Pair, Tensor};

macro_rules! implement {
    ($trait:ident: $($type:ty),+) => {
        $(const _: fn($type) = |value| {
            fn takes(_: impl $trait) {}
            takes(value);
        };)+
    };
}

implement!(Operand: Tensor, &Tensor, &&Tensor, f32, f64, i32, u32, usize, bool, &f32);
implement!(Axes: i32, isize, usize, [i32; 2], &[usize], RangeFull, Keep<i32>, Keep<RangeFull>);
implement!(Pair: usize, [usize; 2]);
implement!(Data: f32, i32, u32, bool, [[f32; 2]; 3], &[u32], Vec<[i32; 2]>, &Vec<bool>);
