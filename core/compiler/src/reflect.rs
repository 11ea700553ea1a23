//! What a module declares, for the code that is written round it.

use crate::Module;

impl Module {
    /// The names of the `@binding` variables, whether or not any entry point uses them.
    pub fn binding_names(&self) -> impl Iterator<Item = &str> {
        let globals = self.module.global_variables.iter();
        globals
            .filter(|(_, it)| it.binding.is_some() || it.space == naga::AddressSpace::Immediate)
            .filter_map(|(_, it)| it.name.as_deref())
    }

    /// The name and value of each `const` whose type is `u32`.
    pub fn unsigned_constants(&self) -> impl Iterator<Item = (&str, u32)> {
        self.module.constants.iter().filter_map(|(_, constant)| {
            match self.module.global_expressions[constant.init] {
                naga::Expression::Literal(naga::Literal::U32(value)) => {
                    Some((constant.name.as_deref()?, value))
                }
                _ => None,
            }
        })
    }
}
