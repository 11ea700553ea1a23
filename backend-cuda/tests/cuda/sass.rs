//! Runs NVIDIA's machine code, as nvdisasm prints it, one thread at a time.
//!
//! It knows only what small integer kernels compile to on sm_90 and later, and panics on the rest.
//! Threads cannot meet, so a uniform register is just one more register of each.

use std::collections::HashMap;

struct Instruction<'a> {
    guard: &'a str,
    name: &'a str,
    modifiers: Vec<&'a str>,
    operands: Vec<&'a str>,
}

/// One kernel.
pub struct Code<'a> {
    instructions: Vec<Instruction<'a>>,
    labels: HashMap<&'a str, usize>,
}

impl<'a> Code<'a> {
    /// Each kernel of a listing, by name.
    pub fn parse_all(listing: &'a str) -> HashMap<&'a str, Self> {
        let sections = listing.split("\n.text.").skip(1);
        let named = sections.filter_map(|section| section.split_once(':'));
        named
            .map(|(name, text)| (name, Self::parse(text)))
            .collect()
    }

    fn parse(text: &'a str) -> Self {
        let (mut instructions, mut labels) = (Vec::new(), HashMap::new());
        for line in text.lines().map(str::trim) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, instructions.len());
            }
            let Some((_, line)) = line.strip_suffix(';').and_then(|it| it.split_once("*/")) else {
                continue;
            };
            let word = |text: &'a str| text.split_once(' ').unwrap_or((text, ""));
            let (guard, rest) = line.trim().strip_prefix('@').map_or(("PT", line), word);
            let (opcode, operands) = word(rest.trim());
            let mut parts = opcode.split('.');
            let operands = operands.split(',');
            instructions.push(Instruction {
                guard,
                name: parts.next().unwrap(),
                modifiers: parts.collect(),
                operands: Vec::from_iter(operands.map(|it| it.trim().trim_end_matches(".reuse"))),
            });
        }
        Self {
            instructions,
            labels,
        }
    }

    /// The opcodes between each backward branch and its target, with their modifiers.
    pub fn loops(&self) -> impl Iterator<Item = Vec<String>> {
        let opcode = |it: &Instruction| [&[it.name], &it.modifiers[..]].concat().join(".");
        let numbered = self.instructions.iter().enumerate();
        let branches = numbered.filter(|(_, it)| it.name == "BRA");
        branches.filter_map(move |(at, branch)| {
            let target = branch.operands.last()?.trim_matches(['`', '(', ')']);
            let body = self.instructions.get(*self.labels.get(target)?..=at)?;
            Some(body.iter().map(opcode).collect())
        })
    }

    /// Runs one thread of the first block. Addresses count bytes from the start of `memory`.
    pub fn run(&self, id: u32, constant_bank: &[u32], memory: &mut [u32]) {
        let mut thread = Thread {
            registers: HashMap::from([("SR_TID.X".to_owned(), id), ("SR_CTAID.X".to_owned(), 0)]),
            constant_bank,
            memory,
        };
        let mut next = 0;
        for _ in 0..100_000 {
            let it = &self.instructions[next];
            next += 1;
            match (it.name, &it.operands[..]) {
                _ if !thread.holds(it.guard) => {}
                ("EXIT", _) => return,
                ("BRA", [conditions @ .., target]) => {
                    if conditions.iter().all(|it| thread.holds(it)) {
                        next = self.labels[target.trim_matches(['`', '(', ')'])];
                    }
                }
                ("NOP" | "BSSY" | "BSYNC" | "BREAK", _) => {}
                _ => thread.execute(it),
            }
        }
        panic!("the thread does not end");
    }
}

struct Thread<'a> {
    registers: HashMap<String, u32>,
    constant_bank: &'a [u32],
    memory: &'a mut [u32],
}

/// The register `count` places after this one.
fn later(register: &str, count: usize) -> String {
    let (kind, number) = register.split_at(register.find('R').unwrap() + 1);
    let number = number.parse::<usize>();
    number.map_or(register.to_owned(), |it| format!("{kind}{}", it + count))
}

fn is_predicate(operand: &str) -> bool {
    operand.trim_start_matches(['!', 'U']).starts_with('P')
}

/// Each bit of the result is the bit of `table` that the operands' bits select.
fn look_up([a, b, c]: [u32; 3], table: u32) -> u32 {
    let row = |at: u32| (a >> at & 1) << 2 | (b >> at & 1) << 1 | c >> at & 1;
    (0..32).map(|at| (table >> row(at) & 1) << at).sum()
}

impl Thread<'_> {
    fn get(&self, operand: &str) -> u32 {
        match operand.split_at(1) {
            ("-", rest) => self.get(rest).wrapping_neg(),
            ("~", rest) => !self.get(rest),
            ("!", rest) => self.get(rest) ^ 1,
            ("0", rest) => u32::from_str_radix(&rest[1..], 16).unwrap(),
            ("c", _) => self.constant_bank[self.address(operand)],
            _ => match operand.trim_start_matches('U') {
                "RZ" | "SRZ" => 0,
                "PT" => 1,
                // ptxas may read a register before it is set, where the value cannot matter.
                _ => self.registers.get(operand).copied().unwrap_or(0xdead_beef),
            },
        }
    }

    fn holds(&self, predicate: &str) -> bool {
        self.get(predicate) & 1 == 1
    }

    fn set(&mut self, register: &str, value: u32) {
        self.registers.insert(register.to_owned(), value);
    }

    /// The word that the last brackets name. No address here needs its upper half.
    fn address(&self, operand: &str) -> usize {
        let (_, inside) = operand.trim_end_matches(']').rsplit_once('[').unwrap();
        let terms = inside
            .split('+')
            .map(|it| self.get(it.trim_end_matches(".64")));
        terms.fold(0, u32::wrapping_add) as usize / 4
    }

    fn execute(&mut self, it: &Instruction) {
        let has = |modifier| it.modifiers.contains(&modifier);
        let words = [("128", 4), ("64", 2)].into_iter().find(|it| has(it.0));
        let words = words.map_or(1, |it| it.1);
        let (to, from) = (it.operands[0], it.operands[1]);
        match it.name {
            "LDC" | "LDCU" | "ULDC" | "LDG" => {
                let at = self.address(from);
                let source = if it.name == "LDG" {
                    &*self.memory
                } else {
                    self.constant_bank
                };
                let loaded = source[at..at + words].to_vec();
                for (count, word) in loaded.into_iter().enumerate() {
                    self.set(&later(to, count), word);
                }
            }
            "STG" => (0..words).for_each(|count| {
                self.memory[self.address(to) + count] = self.get(&later(from, count));
            }),
            "CS2R" => (0..2).for_each(|count| self.set(&later(to, count), self.get(from))),
            // Its only use here is to load a constant, as two halves.
            "HFMA2" => {
                let half = |text: &str| {
                    let value = text.parse().unwrap_or_else(|_| panic!("{text} is no half"));
                    u32::from(tripod::half::f16::from_f64(value).to_bits())
                };
                assert_eq!(it.operands[1..3], ["-RZ", "RZ"]);
                self.set(to, half(it.operands[3]) << 16 | half(it.operands[4]));
            }
            _ => self.compute(it),
        }
    }

    fn compute(&mut self, it: &Instruction) {
        let has = |modifier| it.modifiers.contains(&modifier);
        let name = it.name.strip_prefix('U').unwrap_or(it.name);
        let (predicates, mut numbers): (Vec<&str>, Vec<&str>) =
            it.operands.iter().partition(|it| is_predicate(it));
        let to = match name {
            "ISETP" | "PLOP3" => predicates[0],
            _ => numbers.remove(0),
        };
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| numbers.get(at).map_or(0, |it| self.get(it)));
        let last = predicates.last().is_some_and(|it| self.holds(it));
        let extend = |x: u32| {
            if has("U32") {
                i64::from(x)
            } else {
                i64::from(x as i32)
            }
        };
        let extreme = |x, y| {
            if (extend(x) < extend(y)) == last {
                x
            } else {
                y
            }
        };
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        assert!(!has("X") && !has("EX"), "carries are not modelled");
        let value = match name {
            "MOV" | "S2R" | "S2UR" | "R2UR" => {
                if has("64") {
                    self.set(&later(to, 1), 0);
                }
                a
            }
            "IADD3" | "IADD" | "VIADD" => a.wrapping_add(b).wrapping_add(c),
            "IMAD" if !has("HI") => a.wrapping_mul(b).wrapping_add(c),
            "LEA" if has("SX32") => (((i64::from(a as i32) << c) >> 32) as u32).wrapping_add(b),
            "LEA" if has("HI") => (((pair(a, c) << d) >> 32) as u32).wrapping_add(b),
            "LEA" => (a << c).wrapping_add(b),
            "SHF" => {
                let count = if has("W") { b % 32 } else { b.min(32) };
                let shifted = match (has("L"), has("S32")) {
                    (true, _) => pair(a, c) << count,
                    (_, true) => (pair(a, c) as i64 >> count) as u64,
                    _ => pair(a, c) >> count,
                };
                (shifted >> if has("HI") { 32 } else { 0 }) as u32
            }
            "SGXT" if b == 0 => 0,
            "SGXT" => (extend(a << (32 - b.min(32))) >> (32 - b.min(32))) as u32,
            "LOP3" => {
                let value = look_up([a, b, c], d);
                if is_predicate(it.operands[0]) {
                    self.set(it.operands[0], (value != 0 || last).into());
                }
                value
            }
            "PLOP3" => {
                look_up(
                    [2, 3, 4].map(|at| self.get(it.operands[at])),
                    self.get(it.operands[5]),
                ) & 1
            }
            "PRMT" => {
                let byte = |at: u32| {
                    let byte = (pair(a, c) >> (8 * (b >> (4 * at) & 7))) as i8;
                    (if b >> (4 * at) & 8 == 0 {
                        byte
                    } else {
                        byte >> 7
                    }) as u8
                };
                u32::from_le_bytes([0, 1, 2, 3].map(byte))
            }
            "SEL" if last => a,
            "SEL" => b,
            "IABS" => (a as i32).unsigned_abs(),
            "POPC" => a.count_ones(),
            "BREV" => a.reverse_bits(),
            "FLO" if has("SH") && a != 0 => a.leading_zeros(),
            "FLO" => 31u32.wrapping_sub(a.leading_zeros()),
            "VIMNMX" | "IMNMX" => extreme(a, b),
            "VIMNMX3" => extreme(extreme(a, b), c),
            "VIADDMNMX" => extreme(a.wrapping_add(b), c),
            "ISETP" => {
                let order = extend(a).cmp(&extend(b));
                let holds = match it.modifiers[0] {
                    "EQ" => order.is_eq(),
                    "NE" => order.is_ne(),
                    "LT" => order.is_lt(),
                    "LE" => order.is_le(),
                    "GT" => order.is_gt(),
                    _ => order.is_ge(),
                };
                u32::from(match () {
                    () if has("OR") => holds | last,
                    () if has("XOR") => holds ^ last,
                    () => holds & last,
                })
            }
            _ => panic!("{}.{} is not modelled", it.name, it.modifiers.join(".")),
        };
        self.set(
            to,
            if has("RELU") {
                (value as i32).max(0) as u32
            } else {
                value
            },
        );
    }
}
