//! Every operator, conversion and built-in function, at the edges of its range.

mod accuracy;
mod floats;
mod geometry;
mod integers;

use crate::case::Group;

pub(crate) fn add(group: &mut Group) {
    integers::add(group);
    floats::add(group);
    geometry::add(group);
}
