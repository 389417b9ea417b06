//! What the module loader in `shims/modules` needs from V8, the resolver and the transpiler.

mod callbacks;
mod compile;
mod graph;
mod places;
mod resolve;

pub use callbacks::install_callbacks;
pub use compile::{Script, transpile_module};
pub use places::{LineAndColumn, SourceMaps};
pub use resolve::{Resolution, Scope, is_probing, probing, resolver};

deno_core::extension!(
    modules,
    ops = [
        compile::op_compile_commonjs,
        compile::op_compile_module,
        compile::op_transpile_module,
        graph::op_evaluate_module,
        graph::op_link_module,
        graph::op_module_graph_is_async,
        graph::op_module_namespace,
        graph::op_module_requests,
        graph::op_module_status,
        graph::op_set_module_exports,
        graph::op_synthetic_module,
        places::op_caller_place,
        places::op_original_position,
        places::op_syntax_error_place,
        resolve::op_forget_resolutions,
        resolve::op_package_scope,
        resolve::op_resolve_module,
    ],
    state = |state| state.put(SourceMaps::default()),
);
