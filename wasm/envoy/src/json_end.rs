//! Finds the chunk with which a JSON body is complete, by its brackets.

#[derive(Default)]
pub(crate) struct JsonEnd {
    state: Position,
    depth: usize,
}

#[derive(Clone, Copy, Default, Eq, PartialEq)]
enum Position {
    /// Only white space has come.
    #[default]
    Start,
    /// A text has ended, and no other has begun.
    End,
    Json,
    String,
    Escape,
    /// The body is not JSON.
    Other,
}

impl JsonEnd {
    /// Takes the next chunk, and gives whether the body so far is whole JSON texts.
    pub(crate) fn is_reached_by(&mut self, chunk: &[u8]) -> bool {
        for byte in chunk {
            self.state = match (self.state, byte) {
                (Position::Other, _) => return false,
                (Position::String, b'\\') => Position::Escape,
                (Position::String, b'"') => Position::Json,
                (Position::String | Position::Escape, _) | (Position::Json, b'"') => {
                    Position::String
                }
                (_, b'{' | b'[') => {
                    self.depth += 1;
                    Position::Json
                }
                (Position::Json, b'}' | b']') => {
                    self.depth -= 1;
                    if self.depth == 0 { Position::End } else { Position::Json }
                }
                (Position::Start | Position::End, byte) if !byte.is_ascii_whitespace() => {
                    Position::Other
                }
                (state, _) => state,
            };
        }
        self.state == Position::End
    }
}
