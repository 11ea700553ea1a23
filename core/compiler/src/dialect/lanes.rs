//! naga takes only a `u32` for the lane of a shuffle or a broadcast, and reads a plain `0` as an `i32`.

use std::ops::Range;

use naga::GatherMode::{Broadcast, QuadBroadcast, Shuffle, ShuffleDown, ShuffleUp, ShuffleXor};
use naga::valid::{FunctionError, SubgroupError, ValidationError};
use naga::{Module, Scalar, Statement, TypeInner};

use super::edits::Edits;
use super::tokens::Tokens;
use crate::rules::nested_statements;

/// Puts `u32(...)` round each lane that is an `i32`.
pub(super) fn convert(text: &str, module: &Module, edits: &mut Edits) {
    if !text.contains("Shuffle") && !text.contains("Broadcast") {
        return;
    }
    let mut tokens = None;
    for function in super::all_functions(module) {
        let mut types = None;
        for (statement, span) in nested_statements(&function.body) {
            if let Statement::SubgroupGather { mode, .. } = *statement
                && let Broadcast(lane) | QuadBroadcast(lane) | Shuffle(lane) | ShuffleDown(lane)
                | ShuffleUp(lane) | ShuffleXor(lane) = mode
                && let Ok(types) = types.get_or_insert_with(|| super::types(module, function))
                && *types.get(lane, &module.types) == TypeInner::Scalar(Scalar::I32)
                && let Some(name) = span.to_range()
            {
                let tokens = tokens.get_or_insert_with(|| Tokens::new(text));
                if let [_, lane] = &tokens.arguments(tokens.at_offset(name.end))[..] {
                    let lane = tokens.bytes(lane.clone());
                    edits.insert(lane.start, "u32(");
                    edits.insert(lane.end, ")");
                }
            }
        }
    }
}

/// The call, if `error` is about a lane that is not constant. naga gives no place for that.
pub(super) fn blamed(module: &Module, error: &ValidationError) -> Option<Range<usize>> {
    let FunctionError::InvalidSubgroup(SubgroupError::InvalidInvocationIdExprType(lane)) =
        *super::messages::find(error)?
    else {
        return None;
    };
    let function = match error {
        ValidationError::Function { handle, .. } => &module.functions[*handle],
        ValidationError::EntryPoint { name, .. } => {
            &module
                .entry_points
                .iter()
                .find(|it| it.name == *name)?
                .function
        }
        _ => return None,
    };
    nested_statements(&function.body).find_map(|(statement, span)| match *statement {
        Statement::SubgroupGather {
            mode: Broadcast(it) | QuadBroadcast(it),
            ..
        } if it == lane => span.to_range(),
        _ => None,
    })
}
