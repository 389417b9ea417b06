//! Turns snippet and module text into JavaScript and a source map.
//!
//! Only TypeScript, JSX and decorators are lowered; V8 runs the rest as written. V8 also has the
//! last word on early errors that depend on scopes or strictness, such as a repeated `let`: it
//! reports them on compiling the output, at a position that the map translates.

mod compile;
mod emit;
mod envelope;
mod fields;
mod foreign;
mod module;
mod names;
mod nesting;
mod nodes;
mod options;
mod parse;
mod snippet;
mod source_map;
mod survey;
mod text;

pub use module::{Format, ModuleOptions, module};
pub use options::CompilerOptions;
pub use snippet::{Traits, snippet};
pub use source_map::SourceMap;
pub use text::{Position, excerpt};

/// The parameter through which a transpiled snippet reaches the runtime.
pub const HOST: &str = "__snippet";

/// JavaScript, and the way back to the text that it was made from.
#[derive(Debug)]
pub struct Transpiled {
    pub code: String,
    pub map: SourceMap,
    /// Only a snippet has any.
    pub traits: Traits,
}

/// Why a text cannot run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    pub position: Option<Position>,
}

impl SyntaxError {
    fn at(source: &str, offset: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), position: Some(text::Lines::new(source).position(source, offset)) }
    }

    fn at_span(source: &str, span: swc_core::common::Span, message: impl Into<String>) -> Self {
        Self::at(source, parse::offset_of(span.lo), message)
    }
}
