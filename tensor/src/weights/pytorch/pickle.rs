//! Parses a pickle of protocol 2 to 5 into inert data. A call is written down, and never made.
//!
//! Objects refer to each other by index. So a reference from the memo copies nothing, and neither
//! parsing nor dropping recurses.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};

use crate::weights::Fault;

/// Roughly the memory that one pickle may take, which is enough for 30,000 tensors. Every opcode is
/// charged, so it bounds the time too.
const BUDGET: usize = 64 << 20;
const VALUE_COST: usize = 32;
const OBJECT_COST: usize = 64;
/// Longer strings are no names, and are skipped.
const MAX_TEXT_BYTES: u64 = 1024;

#[derive(Clone, Copy)]
pub(super) enum Value {
    None,
    Int(i64),
    /// Its place in [`Pickle::objects`].
    Object(usize),
    /// A float, a bool, bytes, or anything else that cannot describe a tensor.
    Other,
}

pub(super) enum Object {
    Text(String),
    /// A class or a function, as `module.name`.
    Global(String),
    /// Also a tuple or a set.
    List(Vec<Value>),
    /// Keys and values in turn.
    Dict(Vec<Value>),
    Call {
        callee: Value,
        arguments: Value,
        state: Value,
    },
    /// Stands for data outside the pickle.
    Persistent(Value),
}

pub(super) struct Pickle {
    pub(super) root: Value,
    pub(super) objects: Vec<Object>,
}

impl Pickle {
    /// Leaves `input` just after the pickle's end.
    pub(super) fn read(input: &mut dyn BufRead) -> Result<Self, Fault> {
        let mut parser = Parser {
            input,
            pickle: Self {
                root: Value::None,
                objects: Vec::new(),
            },
            stack: Vec::new(),
            marks: Vec::new(),
            memo: BTreeMap::new(),
            budget: BUDGET,
        };
        loop {
            parser.charge(VALUE_COST)?;
            match parser.bytes()? {
                [b'.'] => break,
                [opcode] => parser.step(opcode)?,
            }
        }
        parser.pickle.root = parser.pop()?;
        Ok(parser.pickle)
    }

    pub(super) fn object(&self, value: Value) -> Option<&Object> {
        match value {
            Value::Object(place) => self.objects.get(place),
            _ => None,
        }
    }

    pub(super) fn text(&self, value: Value) -> Option<&str> {
        match self.object(value)? {
            Object::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn global(&self, value: Value) -> Option<&str> {
        match self.object(value)? {
            Object::Global(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn list(&self, value: Value) -> Option<&[Value]> {
        match self.object(value)? {
            Object::List(items) => Some(items),
            _ => None,
        }
    }

    /// A dict's keys and values, or nothing if it is not one.
    pub(super) fn pairs(&self, value: Value) -> &[[Value; 2]] {
        match self.object(value) {
            Some(Object::Dict(items)) => items.as_chunks().0,
            _ => &[],
        }
    }

    pub(super) fn get(&self, dict: Value, key: &str) -> Option<Value> {
        let mut pairs = self.pairs(dict).iter();
        Some(pairs.find(|it| self.text(it[0]) == Some(key))?[1])
    }
}

struct Parser<'a> {
    input: &'a mut dyn BufRead,
    pickle: Pickle,
    stack: Vec<Value>,
    marks: Vec<usize>,
    memo: BTreeMap<u32, Value>,
    budget: usize,
}

fn malformed() -> Fault {
    Fault::damaged("its pickle is malformed")
}

impl Parser<'_> {
    /// The names are those of Python's `pickletools`.
    fn step(&mut self, opcode: u8) -> Result<(), Fault> {
        let value = match opcode {
            // PROTO, FRAME
            0x80 => return self.skip(1),
            0x95 => return self.skip(8),
            // MARK, POP, POP_MARK, DUP
            b'(' => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            b'0' => return self.pop().map(drop),
            b'1' => return self.pop_to_mark().map(drop),
            b'2' => self.top()?,

            // BINPUT, LONG_BINPUT, MEMOIZE, BINGET, LONG_BINGET
            b'q' | b'r' | 0x94 => {
                let key = match opcode {
                    b'q' => self.number::<1>()?,
                    b'r' => self.number::<4>()?,
                    _ => self.memo.len() as u64,
                };
                self.memo.insert(key as u32, self.top()?);
                return Ok(());
            }
            b'h' => self.number::<1>().and_then(|key| self.recall(key))?,
            b'j' => self.number::<4>().and_then(|key| self.recall(key))?,

            // NONE, NEWTRUE, NEWFALSE, BINFLOAT
            b'N' => Value::None,
            0x88 | 0x89 => Value::Other,
            b'G' => self.skip(8).map(|()| Value::Other)?,
            // BININT1, BININT2, BININT, INT, LONG1, LONG4
            b'K' => Value::Int(self.number::<1>()? as i64),
            b'M' => Value::Int(self.number::<2>()? as i64),
            b'J' => Value::Int(i32::from_le_bytes(self.bytes()?).into()),
            b'I' => self.line()?.parse().map_or(Value::Other, Value::Int),
            0x8a => self.number::<1>().and_then(|it| self.long(it))?,
            0x8b => self.number::<4>().and_then(|it| self.long(it))?,
            // Short, plain and long strings: Python 2's, Unicode, bytes and a bytearray.
            b'U' | 0x8c | b'C' => self.number::<1>().and_then(|it| self.text(it))?,
            b'T' | b'X' | b'B' => self.number::<4>().and_then(|it| self.text(it))?,
            0x8d | 0x8e | 0x96 => self.number::<8>().and_then(|it| self.text(it))?,

            // EMPTY_TUPLE, EMPTY_LIST, EMPTY_SET, EMPTY_DICT
            b')' | b']' | 0x8f => self.add(Object::List(Vec::new()))?,
            b'}' => self.add(Object::Dict(Vec::new()))?,
            // TUPLE1 to TUPLE3, TUPLE, LIST, FROZENSET
            0x85..=0x87 | b't' | b'l' | 0x91 => {
                let items = match opcode {
                    0x85..=0x87 => self.pop_many(usize::from(opcode - 0x84))?,
                    _ => self.pop_to_mark()?,
                };
                self.add(Object::List(items))?
            }
            // APPEND, APPENDS, ADDITEMS, SETITEM, SETITEMS
            b'a' => return self.pop_many(1).and_then(|it| self.extend(it, false)),
            b'e' | 0x90 => return self.pop_to_mark().and_then(|it| self.extend(it, false)),
            b's' => return self.pop_many(2).and_then(|it| self.extend(it, true)),
            b'u' => return self.pop_to_mark().and_then(|it| self.extend(it, true)),

            // GLOBAL, STACK_GLOBAL
            b'c' => {
                let name = format!("{}.{}", self.line()?, self.line()?);
                self.add(Object::Global(name))?
            }
            0x93 => {
                let [name, module] = [self.pop()?, self.pop()?].map(|it| self.pickle.text(it));
                let (module, name) = module.zip(name).ok_or_else(malformed)?;
                self.add(Object::Global(format!("{module}.{name}")))?
            }
            // REDUCE, NEWOBJ, NEWOBJ_EX with its keywords
            b'R' | 0x81 => self.call()?,
            0x92 => self.pop().and_then(|_| self.call())?,
            // BUILD
            b'b' => {
                let new_state = self.pop()?;
                if let Object::Call { state, .. } = self.top_object()? {
                    *state = new_state;
                }
                return Ok(());
            }
            // BINPERSID
            b'Q' => self.pop().and_then(|id| self.add(Object::Persistent(id)))?,
            _ => {
                let how = format!("its pickle has the unknown opcode {opcode:#04x}");
                return Err(Fault::damaged(how));
            }
        };
        self.stack.try_reserve(1).map_err(io::Error::from)?;
        self.stack.push(value);
        Ok(())
    }

    fn charge(&mut self, cost: usize) -> Result<(), Fault> {
        self.budget = self.budget.checked_sub(cost).ok_or_else(|| {
            Fault::new("its pickle takes more than the limit of 64 MiB; save the state dict alone")
        })?;
        Ok(())
    }

    fn add(&mut self, object: Object) -> Result<Value, Fault> {
        self.charge(match &object {
            Object::Text(text) | Object::Global(text) => OBJECT_COST + text.len(),
            _ => OBJECT_COST,
        })?;
        let objects = &mut self.pickle.objects;
        objects.try_reserve(1).map_err(io::Error::from)?;
        objects.push(object);
        Ok(Value::Object(objects.len() - 1))
    }

    fn call(&mut self) -> Result<Value, Fault> {
        let (arguments, callee, pickle) = (self.pop()?, self.pop()?, &self.pickle);
        if pickle.global(callee) != Some("collections.OrderedDict") {
            return self.add(Object::Call {
                callee,
                arguments,
                state: Value::None,
            });
        }
        // Python 2 passes the items, as a list of pairs.
        let pairs = pickle
            .list(arguments)
            .and_then(|it| pickle.list(*it.first()?));
        let pair = |&pair| <[Value; 2]>::try_from(pickle.list(pair)?).ok();
        let pairs = Option::<Vec<_>>::from_iter(pairs.unwrap_or_default().iter().map(pair));
        let items = pairs.ok_or_else(malformed)?.into_flattened();
        self.charge(items.len() * VALUE_COST)?;
        self.add(Object::Dict(items))
    }

    fn extend(&mut self, more: Vec<Value>, is_dict: bool) -> Result<(), Fault> {
        match (self.top_object()?, is_dict) {
            _ if is_dict && !more.len().is_multiple_of(2) => return Err(malformed()),
            (Object::List(items), false) | (Object::Dict(items), true) => {
                items.try_reserve(more.len()).map_err(io::Error::from)?;
                items.extend(more);
            }
            // A subclass of one of them.
            (object @ Object::Call { .. }, false) => *object = Object::List(more),
            (object @ Object::Call { .. }, true) => *object = Object::Dict(more),
            _ => return Err(malformed()),
        }
        Ok(())
    }

    fn recall(&self, key: u64) -> Result<Value, Fault> {
        self.memo.get(&(key as u32)).copied().ok_or_else(malformed)
    }

    fn top(&self) -> Result<Value, Fault> {
        self.stack.last().copied().ok_or_else(malformed)
    }

    fn top_object(&mut self) -> Result<&mut Object, Fault> {
        match self.top()? {
            Value::Object(place) => Ok(&mut self.pickle.objects[place]),
            _ => Err(malformed()),
        }
    }

    fn pop(&mut self) -> Result<Value, Fault> {
        self.stack.pop().ok_or_else(malformed)
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<Value>, Fault> {
        let start = self.stack.len().checked_sub(count).ok_or_else(malformed)?;
        Ok(self.stack.drain(start..).collect())
    }

    fn pop_to_mark(&mut self) -> Result<Vec<Value>, Fault> {
        let count = (self.marks.pop()).and_then(|mark| self.stack.len().checked_sub(mark));
        self.pop_many(count.ok_or_else(malformed)?)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn number<const N: usize>(&mut self) -> Result<u64, Fault> {
        let mut bytes = [0; 8];
        self.input.read_exact(&mut bytes[..N])?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn skip(&mut self, length: u64) -> Result<(), Fault> {
        match io::copy(&mut self.input.take(length), &mut io::sink())? == length {
            true => Ok(()),
            false => Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
        }
    }

    fn long(&mut self, length: u64) -> Result<Value, Fault> {
        if length > 8 {
            return self.skip(length).map(|()| Value::Other);
        }
        // It fills the high bytes, so that the shift extends its sign.
        let (mut bytes, spare) = ([0; 8], 8 - length as usize);
        self.input.read_exact(&mut bytes[spare..])?;
        let value = i64::from_le_bytes(bytes).checked_shr(8 * spare as u32);
        Ok(Value::Int(value.unwrap_or(0)))
    }

    fn text(&mut self, length: u64) -> Result<Value, Fault> {
        if length > MAX_TEXT_BYTES {
            return self.skip(length).map(|()| Value::Other);
        }
        let mut bytes = vec![0; length as usize];
        self.input.read_exact(&mut bytes)?;
        String::from_utf8(bytes).map_or(Ok(Value::Other), |text| self.add(Object::Text(text)))
    }

    fn line(&mut self) -> Result<String, Fault> {
        let mut line = Vec::new();
        while line.len() as u64 <= MAX_TEXT_BYTES {
            match self.bytes()? {
                [b'\n'] => return String::from_utf8(line).map_err(|_| malformed()),
                [byte] => line.push(byte),
            }
        }
        Err(malformed())
    }
}
