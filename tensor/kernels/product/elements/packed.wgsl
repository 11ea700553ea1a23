// Operands of 16 bits, two to a word, that are widened as they are read. The settings define
// `widened`, which takes an element from the low half of a word.

alias Word = u32;
alias Vector = vec2u;
alias Scalar = f32;
const PER_WORD = 2u;
const RUN = 4u;

fn from_word(word: Word, offset: u32) -> Scalar {
    return widened(word >> (offset % 2u * 16u));
}

fn from_vector(vector: Vector, at: u32) -> Scalar {
    return from_word(vector[at / 2u], at);
}
