//! Checks the values given for `override` declarations, which naga would silently round.

use naga::{Scalar, TypeInner};

use crate::diagnostic::{Diagnostic, choices};

/// Keys each value as naga and wgpu expect: by `@id` where there is one, and otherwise by name.
pub(crate) fn resolve(
    module: &naga::Module,
    given: &[(String, f64)],
) -> Result<Vec<(String, f64)>, Diagnostic> {
    let mut resolved: Vec<(String, f64)> = Vec::new();
    for (key, value) in given {
        let id = key.parse::<u16>().ok();
        let found = module.overrides.iter().find(|(_, declared)| {
            declared.name.as_ref() == Some(key) || (id.is_some() && declared.id == id)
        });
        let Some((handle, declared)) = found else {
            let names = module
                .overrides
                .iter()
                .filter_map(|(_, each)| each.name.as_deref());
            let message = format!(
                "the kernel has no override `{key}`; {}",
                choices(key, names)
            );
            return Err(Diagnostic::new(message));
        };
        let name = declared.name.as_ref().unwrap_or(key);
        let refuse = |problem: String| {
            Diagnostic::new(format!("override `{name}` {problem}"))
                .label(module.overrides.get_span(handle), "declared here")
        };
        if let Some(expected) = misfit(&module.types[declared.ty].inner, *value) {
            return Err(refuse(format!("takes {expected}, not {value}")));
        }
        let key = declared
            .id
            .map_or_else(|| name.clone(), |id| id.to_string());
        if resolved.iter().any(|(earlier, _)| *earlier == key) {
            return Err(refuse("is set twice".to_owned()));
        }
        resolved.push((key, *value));
    }
    Ok(resolved)
}

/// Describes the values of `ty` if `value` is not one of them.
fn misfit(ty: &TypeInner, value: f64) -> Option<&'static str> {
    let whole_in = |low: f64, high: f64| value.fract() == 0.0 && (low..=high).contains(&value);
    let (fits, expected) = match ty.scalar()? {
        Scalar::BOOL => (whole_in(0.0, 1.0), "true or false"),
        Scalar::U16 => (
            whole_in(0.0, u16::MAX.into()),
            "a whole number that fits a u16",
        ),
        Scalar::I16 => (
            whole_in(i16::MIN.into(), i16::MAX.into()),
            "a whole number that fits an i16",
        ),
        Scalar::U32 => (
            whole_in(0.0, u32::MAX.into()),
            "a whole number that fits a u32",
        ),
        Scalar::I32 => (
            whole_in(i32::MIN.into(), i32::MAX.into()),
            "a whole number that fits an i32",
        ),
        // From this size on, a number rounds to infinity.
        Scalar::F16 => (value.abs() < 65_520.0, "a finite f16"),
        Scalar::F64 => (value.is_finite(), "a finite f64"),
        // naga has no overrides of 64-bit integers.
        _ => ((value as f32).is_finite(), "a finite f32"),
    };
    (!fits).then_some(expected)
}

/// The error for an override, known to naga as `key`, that has neither a default nor a value.
pub(crate) fn missing(module: &naga::Module, key: &str) -> Diagnostic {
    let found = module.overrides.iter().find(|(_, declared)| {
        declared.name.as_deref() == Some(key) || declared.id.is_some_and(|id| id.to_string() == key)
    });
    let name = found
        .and_then(|(_, declared)| declared.name.as_deref())
        .unwrap_or(key);
    let span = found.map(|(handle, _)| module.overrides.get_span(handle));
    Diagnostic::new(format!(
        "override `{name}` has no default, so it must be given a value"
    ))
    .label(span.unwrap_or_default(), "declared here")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_width_has_its_own_range() {
        for (scalar, last, beyond) in [
            (Scalar::I16, -32_768.0, -32_769.0),
            (Scalar::U16, 65_535.0, 65_536.0),
            (Scalar::F16, 65_504.0, 65_520.0),
            (Scalar::F32, 3e38, 4e38),
            (Scalar::F64, f64::MAX, f64::INFINITY),
        ] {
            let fits = |value| misfit(&TypeInner::Scalar(scalar), value).is_none();
            assert!(fits(last) && !fits(beyond), "{scalar:?}");
        }
    }
}
