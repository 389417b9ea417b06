//! The functions that the shims export to the worker. `shims/main.ts` is the other side.

use std::io;

use deno_core::{JsRuntime, serde_v8, v8};

pub struct Shims {
    pub rehearse: Entry,
    pub prepare: Entry,
    pub start: Entry,
    pub turn: Entry,
    pub time_to_wait: Entry,
}

pub struct Entry(v8::Global<v8::Function>);

impl Shims {
    /// Also removes the globals that only the embedder needs, which would make packages take us for Deno.
    pub fn take(runtime: &mut JsRuntime) -> io::Result<Self> {
        deno_core::scope!(scope, runtime);
        let global = scope.get_current_context().global(scope);
        let take = |from: v8::Local<v8::Object>, name: &str| {
            let key = v8::String::new(scope, name)?.into();
            let value = from.get(scope, key)?;
            from.delete(scope, key).map(|_| value)
        };
        let taken = || {
            take(global, "Deno")?;
            take(global, "__bootstrap")?;
            let exported = take(global, "__shims")?.try_cast().ok()?;
            let entry = |name| Some(Entry(v8::Global::new(scope, take(exported, name)?.try_cast().ok()?)));
            let shims = Self {
                rehearse: entry("rehearse")?,
                prepare: entry("prepare")?,
                start: entry("start")?,
                turn: entry("turn")?,
                time_to_wait: entry("timeToWait")?,
            };
            Some((shims, entry("afterRestore")?))
        };
        let (shims, after_restore) =
            taken().ok_or_else(|| io::Error::other("the snapshot lacks the shims' entry points"))?;
        after_restore.call(scope, &[]).map(|_| shims)
    }
}

impl Entry {
    /// For use before the snapshot is taken. It must be dropped by then.
    pub fn rehearse(runtime: &mut JsRuntime) -> io::Result<Self> {
        let found = runtime
            .execute_script("ext:rehearse", "__shims.rehearse")
            .map_err(|error| io::Error::other(error.to_string()))?;
        deno_core::scope!(scope, runtime);
        let function = v8::Local::new(scope, found).try_cast().map_err(io::Error::other)?;
        Ok(Self(v8::Global::new(scope, function)))
    }

    pub fn call_with(&self, runtime: &mut JsRuntime, argument: impl serde::Serialize) -> io::Result<()> {
        deno_core::scope!(scope, runtime);
        let argument = serde_v8::to_v8(scope, argument).map_err(io::Error::other)?;
        self.call(scope, &[argument]).map(drop)
    }

    /// The shims catch what a snippet throws, so an exception here is a fault of ours.
    pub fn call<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        arguments: &[v8::Local<'s, v8::Value>],
    ) -> io::Result<v8::Local<'s, v8::Value>> {
        v8::tc_scope!(let scope, scope);
        let receiver = v8::undefined(scope).into();
        v8::Local::new(scope, &self.0).call(scope, receiver, arguments).ok_or_else(|| {
            let thrown = scope.exception().map(|exception| exception.to_rust_string_lossy(scope));
            io::Error::other(format!("the shims failed: {}", thrown.unwrap_or_default()))
        })
    }
}
