//! Compiles a job's snippet and hands it to the shims.

use std::io;
use std::sync::Arc;

use deno_core::{JsRuntime, serde_v8, v8};
use run_code_files::{BeforeChange, FileError, FileEvent, FileSystem, LocalFiles, RoutedFiles, Supervisor};
use run_code_policy::{Location, Policy};
use run_code_protocol::ErrorKind;
use run_code_protocol::worker::{Context, Failure, FromWorker, Outcome};
use run_code_transpiler::{CompilerOptions, HOST, Position, SourceMap, SyntaxError, Traits, Transpiled};
use v8::script_compiler::{CompileOptions, NoCacheReason, Source, compile_function};

use crate::cwd::Cwd;
use crate::engine::note_effect;
use crate::fatal::while_parsing;
use crate::link::Link;
use crate::ops::modules::SourceMaps;
use crate::shims::Entry;
use crate::{memory, tsconfig};

pub const SCRIPT_NAME: &str = "snippet.ts";
pub const PARAMETERS: [&str; 5] = [HOST, "module", "exports", "__filename", "__dirname"];

/// The snippet as written, for showing the line of a failure.
pub struct SnippetText(pub String);

impl SnippetText {
    pub fn add_excerpt(&self, failure: &mut Failure) {
        let excerpt = |(line, column)| run_code_transpiler::excerpt(&self.0, Position { line, column });
        failure.excerpt = failure.position.map(excerpt);
    }

    pub fn refusal(&self, SyntaxError { message, position }: SyntaxError) -> Outcome {
        let position = position.map(|at| (at.line, at.column));
        let mut failure = Failure { kind: ErrorKind::Syntax, message, position, excerpt: None, stack: None };
        self.add_excerpt(&mut failure);
        Outcome::Failed(failure)
    }

    /// Only a hint, for `$`: see `shims/zx/spawn.ts`.
    pub fn mentions_stdin(&self) -> bool {
        self.0.contains("stdin")
    }
}

pub fn grant_files(runtime: &JsRuntime, policy: Arc<Policy>) -> io::Result<()> {
    let state = runtime.op_state();
    let mut state = state.borrow_mut();
    let link = state.borrow::<Arc<Link>>().clone();
    let (asked, saver, looker) = (link.clone(), link.clone(), link.clone());
    let save = move |path: &std::path::Path, is_whole| saver.before_change(path, is_whole).map_err(FileError::Os);
    let before_change = (policy.history.is_some() && !policy.brokered).then(|| Box::new(save) as BeforeChange);
    // The resolver passes over what is refused, as it does over what is absent.
    let host_has = move |path: &std::path::Path| crate::ops::modules::is_probing() || looker.host_has(path);
    let supervisor = Supervisor { before_change, host_has: Some(Box::new(host_has)) };
    let report = move |event| {
        if !crate::ops::modules::is_probing() {
            receipt_entry(event).map_or_else(note_effect, |entry| link.send(&entry, &[]));
        }
    };
    let files: Arc<dyn FileSystem> = match policy.location {
        Location::Local => Arc::new(LocalFiles::new(policy.clone(), Box::new(report), supervisor)?),
        Location::Remote { .. } => Arc::new(RoutedFiles::new(
            policy.clone(),
            Box::new(report),
            supervisor,
            Arc::new(move |script| asked.run_remotely(script)),
        )?),
    };
    state.put(files);
    state.put(policy);
    Ok(())
}

pub struct Compiled {
    pub text: SnippetText,
    pub traits: Traits,
    function: Result<(v8::Global<v8::Function>, SourceMap), SyntaxError>,
}

pub fn compile(runtime: &mut JsRuntime, code: String, options: &CompilerOptions) -> Compiled {
    deno_core::scope!(scope, runtime);
    let mut traits = Traits::default();
    let function = while_parsing(|| run_code_transpiler::snippet(&code, options)).and_then(|mut transpiled| {
        traits = std::mem::take(&mut transpiled.traits);
        let function = compile_transpiled(scope, &transpiled)?;
        Ok((v8::Global::new(scope, function), transpiled.map))
    });
    Compiled { text: SnippetText(code), traits, function }
}

/// Compiles a snippet again if the `tsconfig.json` of its directory, which was not known before, calls for that.
pub fn fit_to_project(runtime: &mut JsRuntime, compiled: Compiled, cwd: &str) -> Compiled {
    if !compiled.traits.has_decorators {
        return compiled;
    }
    let look = |resolver| tsconfig::for_snippet(&compiled.traits, resolver, cwd);
    let options = crate::ops::modules::resolver(&mut runtime.op_state().borrow_mut()).ok().and_then(look);
    match options {
        Some(options) => compile(runtime, compiled.text.0, &options),
        None => compiled,
    }
}

pub fn start(
    runtime: &mut JsRuntime,
    entry: &Entry,
    Compiled { text, function, .. }: Compiled,
    context: Context,
) -> io::Result<()> {
    let state = runtime.op_state();
    deno_core::scope!(scope, runtime);
    let mentions_stdin = v8::Boolean::new(scope, text.mentions_stdin());
    let function = {
        let mut state = state.borrow_mut();
        let (function, map) = function.unwrap_or_else(|error| state.borrow::<Arc<Link>>().finish(text.refusal(error)));
        state.borrow_mut::<SourceMaps>().insert(SCRIPT_NAME.to_owned(), map);
        state.put(Cwd::new(context.cwd.clone().into()));
        state.put(text);
        v8::Local::new(scope, function)
    };
    let context = serde_v8::to_v8(scope, context).map_err(io::Error::other)?;
    entry.call(scope, &[function.into(), context, mentions_stdin.into()])?;
    memory::check(scope);
    Ok(())
}

fn receipt_entry(event: FileEvent) -> Option<FromWorker<'static>> {
    Some(match event {
        FileEvent::Written(path) => FromWorker::Written(path.to_string_lossy().into_owned()),
        FileEvent::Removed(path) => FromWorker::Removed(path.to_string_lossy().into_owned()),
        FileEvent::Denied(denial) => FromWorker::Denied(denial),
        FileEvent::Staged => return None,
    })
}

/// V8 finds some errors that swc lets through, such as a name declared twice.
fn compile_transpiled<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    transpiled: &Transpiled,
) -> Result<v8::Local<'s, v8::Function>, SyntaxError> {
    v8::tc_scope!(let scope, scope);
    let compiled = || {
        let string = |text| v8::String::new(scope, text);
        let parameters: Vec<_> = PARAMETERS.into_iter().map(string).collect::<Option<_>>()?;
        let name = string(SCRIPT_NAME)?.into();
        let origin = v8::ScriptOrigin::new(scope, name, 0, 0, false, 0, None, false, false, false, None);
        let mut source = Source::new(string(&transpiled.code)?, Some(&origin));
        compile_function(
            scope,
            &mut source,
            &parameters,
            &[],
            CompileOptions::NoCompileOptions,
            NoCacheReason::NoReason,
        )
    };
    compiled().ok_or_else(|| {
        let thrown = scope.exception().map(|error| error.to_rust_string_lossy(scope)).unwrap_or_default();
        let message = match thrown.strip_prefix("SyntaxError: ") {
            Some(message) => message.to_owned(),
            None => format!("the snippet is nested too deeply to compile ({thrown}); flatten it"),
        };
        let position = scope.message().and_then(|found| {
            let line = u32::try_from(found.get_line_number(scope)?).ok()?;
            let column = u32::try_from(found.get_start_column()).ok()?.saturating_add(1);
            transpiled.map.original(Position { line, column })
        });
        SyntaxError { message, position }
    })
}
