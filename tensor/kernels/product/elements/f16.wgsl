// Operands of f16 that stay f16, for cooperative matrices of that type.

alias Word = f16;
alias Vector = vec4u;
alias Scalar = f16;
const PER_WORD = 1u;
const RUN = 8u;

fn from_word(word: Word, offset: u32) -> Scalar {
    return word;
}

fn from_vector(vector: Vector, at: u32) -> Scalar {
    return bitcast<vec2<f16>>(vector[at / 2u])[at % 2u];
}
