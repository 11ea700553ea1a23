//! Every operator, conversion and built-in function, at the edges of its range.

mod accuracy;
mod floats;
mod geometry;
mod integers;
mod inverses;
mod miscompiled;
mod packing;

use crate::case::Group;

pub(crate) fn add(group: &mut Group) {
    integers::add(group);
    miscompiled::add(group);
    floats::add(group);
    geometry::add(group);
    inverses::add(group);
    packing::add(group);
}
