//! Every operator, conversion and built-in function, at the edges of its range.

mod accuracy;
mod floats;
mod geometry;
mod integers;
mod miscompiled;
mod packing;
mod special_functions;

use crate::case::Group;
pub(crate) use integers::flags;

pub(crate) fn add(group: &mut Group) {
    integers::add(group);
    miscompiled::add(group);
    floats::add(group);
    geometry::add(group);
    special_functions::add(group);
    packing::add(group);
}
