//! Fault injection: the driver calls that a test makes fail.

use std::ops::RangeInclusive;

use crate::FUNCTIONS;
use crate::code::{Code, Result};

#[derive(Clone, Copy)]
enum Effect {
    Return(Code),
    Crash,
    Hang,
}

pub struct Injection {
    function: String,
    effect: Effect,
    /// The calls that fail, counted from 1.
    calls: RangeInclusive<u64>,
    seen: u64,
}

impl Injection {
    pub fn parse(text: &str) -> Option<Self> {
        let (function, rest) = text.split_once('=')?;
        let (effect, calls) = rest.split_once('@').unwrap_or((rest, "1+"));
        let function = FUNCTIONS
            .iter()
            .find(|name| family(name) == family(function))?;
        let effect = match effect {
            "crash" => Effect::Crash,
            "hang" => Effect::Hang,
            code => Effect::Return(Code(code.parse().ok().filter(|&code| code != 0)?)),
        };
        let onward = calls.strip_suffix('+');
        let first = onward
            .unwrap_or(calls)
            .parse()
            .ok()
            .filter(|&call| call != 0)?;
        Some(Self {
            function: family(function).to_owned(),
            effect,
            calls: first..=onward.map_or(first, |_| u64::MAX),
            seen: 0,
        })
    }

    /// Counts a call, and fails it if it is one of those asked for.
    pub fn intercept(&mut self, function: &str) -> Result {
        if family(function) != self.function {
            return Ok(());
        }
        self.seen += 1;
        match self.effect {
            _ if !self.calls.contains(&self.seen) => Ok(()),
            Effect::Return(code) => Err(code),
            Effect::Crash => std::process::abort(),
            Effect::Hang => loop {
                std::thread::park();
            },
        }
    }
}

fn family(function: &str) -> &str {
    function.strip_suffix("_v2").unwrap_or(function)
}
