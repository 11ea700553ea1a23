//! Two faults in naga's reading of cooperative matrices.

use naga::diagnostic_filter::{DiagnosticFilter, DiagnosticFilterNode, FilterableTriggeringRule};
use naga::diagnostic_filter::{Severity, StandardFilterableTriggeringRule};
use naga::{Block, Module, Span, Statement};

use super::renumber::for_each_block;

pub(super) fn repair(module: &mut Module) {
    // naga would refuse a branch on `subgroup_id`. Tripod's own rule takes the place of its check.
    let rule = StandardFilterableTriggeringRule::DerivativeUniformity;
    let inner = DiagnosticFilter {
        new_severity: Severity::Off,
        triggering_rule: FilterableTriggeringRule::Standard(rule),
    };
    let off = DiagnosticFilterNode {
        inner,
        parent: None,
    };
    let off = module.diagnostic_filters.append(off, Span::UNDEFINED);
    for function in super::all_functions_mut(module) {
        function.diagnostic_filter_leaf = Some(off);
        for_each_block(&mut function.body, emit_before_stores);
    }
}

/// naga evaluates the last arguments of `coopStore` after the store.
fn emit_before_stores(block: &mut Block) {
    for at in 1..block.len() {
        if let [
            Statement::CooperativeStore { target, data },
            Statement::Emit(range),
        ] = &block[at - 1..=at]
            && (range.clone()).any(|it| [*target, data.pointer, data.stride].contains(&it))
        {
            let mut both = block.span_iter_mut().skip(at - 1);
            if let (Some((a, Some(a_span))), Some((b, Some(b_span)))) = (both.next(), both.next()) {
                std::mem::swap(a, b);
                std::mem::swap(a_span, b_span);
            }
        }
    }
}
