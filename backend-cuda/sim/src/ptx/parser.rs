//! Turns tokens into [`syntax`](super::syntax).

use super::LoadError;
use super::header::{Header, Version};
use super::lexer::Token;
use super::syntax::{Entry, Instruction, Item, Literal, Module, Operand, Statement, Variable};
use crate::machine::types::{Space, Type};

type Result<T> = std::result::Result<T, LoadError>;

pub fn parse<'a>(tokens: &[Token<'a>]) -> Result<Module<'a>> {
    let mut parser = Parser { tokens, at: 0 };
    let mut module = Module {
        header: parser.header()?,
        variables: Vec::new(),
        entries: Vec::new(),
    };
    while !parser.peek().is_empty() {
        if parser.eat(".visible") || parser.eat(".weak") || parser.eat(".extern") {
            continue;
        } else if parser.eat(".entry") {
            module.entries.push(parser.entry()?);
        } else if !parser.skip_annotation()? {
            module.variables.push(parser.variable()?);
            parser.expect(";")?;
        }
    }
    Ok(module)
}

struct Parser<'t, 'a> {
    tokens: &'t [Token<'a>],
    at: usize,
}

impl<'a> Parser<'_, 'a> {
    /// The next token, which is empty at the end of the text.
    fn peek(&self) -> &'a str {
        self.tokens.get(self.at).map_or("", |token| token.text)
    }

    fn line(&self) -> u32 {
        let token = self.tokens.get(self.at).or(self.tokens.last());
        token.map_or(1, |token| token.line)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.at += usize::from(found);
        found
    }

    fn read<T>(&mut self, what: &str, convert: impl Fn(&'a str) -> Option<T>) -> Result<T> {
        let value = convert(self.peek()).ok_or_else(|| {
            let message = format!("expected {what}, found '{}'", self.peek());
            LoadError::at(self.line(), message)
        })?;
        self.at += 1;
        Ok(value)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        self.read(text, |found| (found == text).then_some(()))
    }

    fn name(&mut self) -> Result<&'a str> {
        self.read("a name", |text| is_name(text).then_some(text))
    }

    fn count(&mut self) -> Result<u32> {
        self.read("a count", |text| integer(text)?.try_into().ok())
    }

    fn scalar_type(&mut self) -> Result<Type> {
        self.read("a type", |text| Type::named(text.strip_prefix('.')?))
    }

    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn header(&mut self) -> Result<Header> {
        self.expect(".version")?;
        let version = self.read("a version", |text| {
            let (major, minor) = text.split_once('.')?;
            Some(Version(major.parse().ok()?, minor.parse().ok()?))
        })?;
        self.expect(".target")?;
        let (target, exact) = self.read("a target", |text| {
            let number = text.strip_prefix("sm_")?;
            let plain = number.strip_suffix('a');
            Some((plain.unwrap_or(number).parse().ok()?, plain.is_some()))
        })?;
        self.expect(".address_size")?;
        self.expect("64")?;
        Ok(Header {
            version,
            target,
            exact,
        })
    }

    /// Skips a directive that does not change what the code computes.
    fn skip_annotation(&mut self) -> Result<bool> {
        let line = self.line();
        if self.eat(".pragma") {
            self.read("a string", |text| text.starts_with('"').then_some(()))?;
            self.expect(";")?;
        } else if self.eat(".loc") || self.eat(".file") {
            while self.line() == line && !self.peek().is_empty() {
                self.at += 1;
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn alignment(&mut self) -> Result<Option<usize>> {
        if !self.eat(".align") {
            return Ok(None);
        }
        self.read("a power of two up to 4096", |text| {
            let align = integer(text).filter(|n| n.is_power_of_two() && *n <= 4096)?;
            Some(Some(align as usize))
        })
    }

    fn variable(&mut self) -> Result<Variable<'a>> {
        let line = self.line();
        let space = self.read("a declaration that the simulator knows", |text| {
            Space::named(text.strip_prefix('.')?)
        })?;
        let align = self.alignment()?;
        let ty = self.scalar_type()?;
        if self.eat(".ptr") {
            self.eat(".global");
            self.alignment()?;
        }
        let name = self.name()?;
        let mut length = Some(1);
        if self.eat("[") {
            length = (self.peek() != "]").then(|| self.count()).transpose()?;
            self.expect("]")?;
        }
        let initial = if matches!(space, Space::Const | Space::Global) && self.eat("=") {
            self.initialiser(ty)?
        } else {
            Vec::new()
        };
        let size = match length {
            Some(length) => Some((length as usize).saturating_mul(ty.bytes())),
            None if space == Space::Shared => None,
            None => Some(initial.len()),
        };
        if size.is_some_and(|size| size == 0 || size < initial.len()) {
            let message = format!("'{name}' is empty, or smaller than its initialiser");
            return Err(LoadError::at(line, message));
        }
        Ok(Variable {
            name,
            space,
            size,
            align: align.unwrap_or(ty.bytes()),
            initial,
        })
    }

    fn initialiser(&mut self, ty: Type) -> Result<Vec<u8>> {
        let literals = if self.eat("{") {
            self.list("}", Self::literal)?
        } else {
            vec![self.literal()?]
        };
        let mut bytes = Vec::new();
        for literal in literals {
            let wrong = || LoadError::at(self.line(), "the initialiser has the wrong type");
            let value = literal.value(ty).ok_or_else(wrong)?;
            bytes.extend(&value.to_le_bytes()[..ty.bytes()]);
        }
        Ok(bytes)
    }

    fn entry(&mut self) -> Result<Entry<'a>> {
        let mut entry = Entry {
            line: self.line(),
            name: self.name()?,
            ..Entry::default()
        };
        if self.eat("(") {
            entry.parameters = self.list(")", Self::variable)?;
        }
        while !self.eat("{") {
            if self.eat(".reqntid") {
                entry.required_threads = Some(self.extent()?);
            } else if self.eat(".maxntid") {
                entry.max_threads = Some(self.extent()?);
            } else if self.eat(".minnctapersm") || self.eat(".maxnreg") {
                self.count()?;
            } else if !self.skip_annotation()? {
                self.expect("{")?;
            }
        }
        entry.parents.push(None);
        let mut open = Some(0);
        while let Some(scope) = open {
            let line = self.line();
            if self.eat("{") {
                open = Some(entry.parents.len());
                entry.parents.push(Some(scope));
            } else if self.eat("}") {
                open = entry.parents[scope];
            } else if !self.skip_annotation()? {
                let items = self.statement()?.into_iter();
                let statements = items.map(|item| Statement { line, scope, item });
                entry.body.extend(statements);
            }
        }
        Ok(entry)
    }

    fn extent(&mut self) -> Result<[u32; 3]> {
        let mut extent = [self.count()?, 1, 1];
        for axis in &mut extent[1..] {
            if self.eat(",") {
                *axis = self.count()?;
            }
        }
        Ok(extent)
    }

    fn statement(&mut self) -> Result<Vec<Item<'a>>> {
        if self.eat(".reg") {
            let ty = self.scalar_type()?;
            return self.list(";", |parser| parser.registers(ty));
        }
        if self.peek().starts_with('.') {
            let variable = self.variable()?;
            self.expect(";")?;
            return Ok(vec![Item::Variable(variable)]);
        }
        let guard = self.eat("@").then(|| self.scalar()).transpose()?;
        let opcode = self.name()?;
        if guard.is_none() && self.eat(":") {
            return Ok(vec![Item::Label(opcode)]);
        }
        let operands = self.list(";", Self::operand)?;
        Ok(vec![Item::Instruction(Instruction {
            guard,
            opcode,
            operands,
        })])
    }

    fn registers(&mut self, ty: Type) -> Result<Item<'a>> {
        let name = self.name()?;
        let count = self.eat("<").then(|| self.count()).transpose()?;
        if count.is_some() {
            self.expect(">")?;
        }
        Ok(Item::Registers(name, ty, count))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        if self.eat("{") {
            return Ok(Operand::Vector(self.list("}", Self::scalar)?));
        }
        if self.eat("[") {
            let name = self.name()?;
            let offset = if self.eat("+") { self.offset()? } else { 0 };
            self.expect("]")?;
            return Ok(Operand::Address(name, offset));
        }
        Ok(match self.scalar()? {
            Operand::Name(name) if self.eat("|") => Operand::Pair(name, self.name()?),
            Operand::Name(name) if self.eat("+") => Operand::Displaced(name, self.offset()?),
            scalar => scalar,
        })
    }

    fn scalar(&mut self) -> Result<Operand<'a>> {
        if self.eat("!") {
            self.name().map(Operand::Not)
        } else if self.eat("WARP_SZ") {
            Ok(Operand::Literal(Literal::Integer(32)))
        } else if is_name(self.peek()) || self.peek() == "_" {
            self.read("a name", Some).map(Operand::Name)
        } else {
            self.literal().map(Operand::Literal)
        }
    }

    fn offset(&mut self) -> Result<u64> {
        match self.literal()? {
            Literal::Integer(offset) => Ok(offset),
            _ => Err(LoadError::at(self.line(), "an offset must be an integer")),
        }
    }

    fn literal(&mut self) -> Result<Literal> {
        let negative = self.eat("-");
        Ok(match self.read("a number", number)? {
            Literal::Integer(value) if negative => Literal::Integer(value.wrapping_neg()),
            Literal::Single(bits) if negative => Literal::Single(bits ^ (1 << 31)),
            Literal::Double(value) if negative => Literal::Double(-value),
            literal => literal,
        })
    }
}

fn is_name(text: &str) -> bool {
    match text.as_bytes() {
        b"WARP_SZ" | [] => false,
        [b'_' | b'$' | b'%', rest @ ..] => !rest.is_empty(),
        [first, ..] => first.is_ascii_alphabetic(),
    }
}

fn number(text: &str) -> Option<Literal> {
    match text.split_at_checked(2) {
        Some(("0f" | "0F", hex)) if hex.len() == 8 => {
            u32::from_str_radix(hex, 16).ok().map(Literal::Single)
        }
        Some(("0d" | "0D", hex)) if hex.len() == 16 => {
            let bits = u64::from_str_radix(hex, 16).ok()?;
            Some(Literal::Double(f64::from_bits(bits)))
        }
        _ if text.contains(['.', 'e', 'E']) && !text.contains(['x', 'X']) => {
            text.parse().ok().map(Literal::Double)
        }
        _ => integer(text).map(Literal::Integer),
    }
}

fn integer(text: &str) -> Option<u64> {
    let text = text.strip_suffix('U').unwrap_or(text);
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ if text.starts_with('0') => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}
