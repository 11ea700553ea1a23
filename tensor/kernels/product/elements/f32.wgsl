// Operands of f32.
//
// Each file here defines the `Word` that holds `PER_WORD` elements, the `Vector` that holds `RUN`,
// and how to take an element from each, as the `Scalar` that tiles are made of.

alias Word = f32;
alias Vector = vec4f;
alias Scalar = f32;
const PER_WORD = 1u;
const RUN = 4u;

fn from_word(word: Word, offset: u32) -> Scalar {
    return word;
}

fn from_vector(vector: Vector, at: u32) -> Scalar {
    return vector[at];
}
