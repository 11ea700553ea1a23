//! Where each part of a value lies, and how a kernel's bindings and settings reach it.

mod bindings;
mod composites;
mod variables;

use crate::case::Group;

pub(crate) fn add(group: &mut Group) {
    composites::add(group);
    bindings::add(group);
    variables::add(group);
}
