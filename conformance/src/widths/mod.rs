//! The 16-bit and 64-bit scalars. Their atomics and subgroup operations are with those of 32 bits.

mod conversions;
mod floats;
mod integers;
mod memory;
mod structs;

use crate::case::Group;

pub(crate) fn add(group: &mut Group) {
    integers::add(group);
    floats::add(group);
    conversions::add(group);
    memory::add(group);
    structs::add(group);
}
