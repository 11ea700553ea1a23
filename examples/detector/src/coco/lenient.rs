//! JSON values that tools write in more than one way.

use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Names an image, a category or an annotation. `7`, `7.0` and `"7"` are the same id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum Id {
    Number(i128),
    Text(String),
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(formatter, "{number}"),
            Self::Text(text) => write!(formatter, "{text:?}"),
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let id = match &value {
            Value::Number(number) => {
                let whole = number.as_f64().filter(|it| it.fract() == 0.0);
                let whole = number.as_i128().or(whole.map(|it| it as i128));
                whole.map(Self::Number)
            }
            Value::String(text) => {
                Some(text.parse().map_or(Self::Text(text.clone()), Self::Number))
            }
            _ => None,
        };
        id.ok_or_else(|| D::Error::custom(format!("an id is a whole number or text, not {value}")))
    }
}

/// A finite number, which may be in quotes. `true` and `false` are 1 and 0.
#[derive(Clone, Copy, Debug)]
pub struct Number(pub f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = match &value {
            Value::String(text) => text.trim().parse().ok(),
            Value::Bool(flag) => Some(f64::from(*flag)),
            other => other.as_f64(),
        };
        (number.filter(|it| it.is_finite()).map(Self))
            .ok_or_else(|| D::Error::custom(format!("expected a number, not {value}")))
    }
}

/// The four numbers of a `bbox`, if it has four.
pub fn four(bbox: &[Number]) -> Option<[f64; 4]> {
    let numbers = <[Number; 4]>::try_from(bbox).ok()?;
    Some(numbers.map(|it| it.0))
}
