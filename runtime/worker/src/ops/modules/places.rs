//! Places in running code, as they are in the text that was written.

use std::cell::RefCell;
use std::collections::HashMap;

use deno_core::{OpState, op2, v8};
use run_code_transpiler::{Position, SourceMap};
use serde::Serialize;

use super::callbacks::CAPTURED_FRAMES;

/// The maps of transpiled scripts, by the name that V8 has for each.
#[derive(Default)]
pub struct SourceMaps(HashMap<String, SourceMap>);

impl SourceMaps {
    pub fn insert(&mut self, name: String, map: SourceMap) {
        self.0.insert(name, map);
    }

    pub fn original(&self, name: &str, generated: Position) -> Option<Position> {
        self.0.get(name)?.original(generated)
    }

    /// `None` in code that the transpiler added.
    fn place(&self, name: String, line: usize, column: usize) -> Option<Place> {
        let generated = Position { line: line.try_into().ok()?, column: column.try_into().ok()? };
        let Position { line, column } = self.0.get(&name).map_or(Some(generated), |map| map.original(generated))?;
        Some(Place { name, line, column })
    }
}

/// Both count from 1.
#[derive(Serialize)]
pub struct LineAndColumn {
    line: u32,
    column: u32,
}

impl From<Position> for LineAndColumn {
    fn from(Position { line, column }: Position) -> Self {
        Self { line, column }
    }
}

#[derive(Serialize)]
pub struct Place {
    name: String,
    line: u32,
    column: u32,
}

#[derive(Serialize)]
pub struct FaultyLine {
    place: Place,
    /// Empty for transpiled code, of which V8 has only what was generated.
    text: String,
}

#[op2]
#[serde]
pub fn op_original_position(state: &OpState, #[string] name: &str, line: u32, column: u32) -> Option<LineAndColumn> {
    state.borrow::<SourceMaps>().original(name, Position { line, column }).map(Into::into)
}

#[op2]
#[serde]
pub fn op_caller_place(scope: &mut v8::PinScope<'_, '_>, state: &OpState) -> Option<Place> {
    let trace = v8::StackTrace::current_stack_trace(scope, CAPTURED_FRAMES.into())?;
    (0..trace.get_frame_count()).find_map(|index| {
        let frame = trace.get_frame(scope, index)?;
        let name = frame.get_script_name(scope)?.to_rust_string_lossy(scope);
        if name.is_empty() || name.starts_with("ext:") {
            return None;
        }
        state.borrow::<SourceMaps>().place(name, frame.get_line_number(), frame.get_column())
    })
}

#[op2(reentrant)]
#[serde]
pub fn op_syntax_error_place(scope: &mut v8::PinScope<'_, '_>, error: v8::Local<v8::Value>) -> Option<FaultyLine> {
    let message = v8::Exception::create_message(scope, error);
    let name = message.get_script_resource_name(scope)?.try_cast::<v8::String>().ok()?.to_rust_string_lossy(scope);
    let state = deno_core::JsRuntime::op_state_from(scope);
    let state = RefCell::try_borrow(&state).ok()?;
    let maps = state.borrow::<SourceMaps>();
    let line = message.get_source_line(scope).filter(|_| !maps.0.contains_key(&name));
    let text = line.map(|line| line.to_rust_string_lossy(scope)).unwrap_or_default();
    let place = maps.place(name, message.get_line_number(scope)?, message.get_start_column().checked_add(1)?)?;
    Some(FaultyLine { place, text })
}
