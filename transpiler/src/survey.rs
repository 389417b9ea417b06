//! One walk over the tree that finds out which passes it needs.

use swc_core::ecma::ast::*;
use swc_core::ecma::visit::{Visit, VisitWith};

#[derive(Default)]
pub(crate) struct Survey {
    /// Anything that JavaScript lacks and the TypeScript pass removes.
    pub typescript: bool,
    /// Casts and their like, whose removal can call for parentheses.
    pub casts: bool,
    /// Enums, namespaces, imports and exports: what is lowered by knowing the scope of each name.
    pub scoped: bool,
    pub decorators: bool,
    pub accessors: bool,
    pub jsx: bool,
    pub import_meta: bool,
    pub top_level_await: bool,
    /// The specifiers of the imports, and of the calls of `import` and `require` that spell theirs out.
    pub imports: Vec<String>,
    parameter_decorators: bool,
    legacy_decorator_types: bool,
    standard_decorator_types: bool,
    function_depth: usize,
}

impl Survey {
    pub fn of(module: &Module) -> Self {
        let mut survey = Self::default();
        module.visit_with(&mut survey);
        survey
    }

    /// Whether the decorators are written for `experimentalDecorators`.
    pub fn has_legacy_decorators(&self, is_configured: bool) -> bool {
        let is_legacy = (is_configured || self.legacy_decorator_types) && !self.standard_decorator_types;
        self.parameter_decorators || self.decorators && is_legacy
    }

    fn inside_function(&mut self, node: &impl VisitWith<Self>) {
        self.function_depth += 1;
        node.visit_children_with(self);
        self.function_depth -= 1;
    }

    fn note_await(&mut self, awaits: bool) {
        self.top_level_await |= awaits && self.function_depth == 0;
    }

    /// `(target, key, descriptor: PropertyDescriptor)` is the signature of a legacy decorator.
    fn note_third_parameter(&mut self, parameter: Option<&Pat>) {
        let annotation = parameter.and_then(|parameter| parameter.as_ident()?.type_ann.as_ref());
        let name = annotation.and_then(|annotation| type_name(&annotation.type_ann));
        self.legacy_decorator_types |= name.is_some_and(|name| name.ends_with("PropertyDescriptor"));
    }
}

fn type_name(written: &TsType) -> Option<&str> {
    Some(&written.as_ts_type_ref()?.type_name.as_ident()?.sym)
}

/// Visitor methods that set flags for each node that meets a condition.
macro_rules! note {
    ($($method:ident($node:tt: $type:ty) { $($flag:ident |= $condition:expr;)+ })+) => {$(
        fn $method(&mut self, node: &$type) {
            let $node = node;
            $(self.$flag |= $condition;)+
            node.visit_children_with(self);
        }
    )+};
}

impl Visit for Survey {
    note! {
        visit_ts_type(node: TsType) {
            typescript |= true;
            legacy_decorator_types |= matches!(type_name(node), Some("MethodDecorator" | "PropertyDecorator"));
            standard_decorator_types |= type_name(node).is_some_and(|name| name.ends_with("DecoratorContext"));
        }
        visit_ts_type_param_decl(_: TsTypeParamDecl) { typescript |= true; }
        visit_ts_this_param(_: TsThisParam) { typescript |= true; }
        visit_ts_index_signature(_: TsIndexSignature) { typescript |= true; }
        visit_ts_interface_decl(_: TsInterfaceDecl) { typescript |= true; }
        visit_ts_enum_decl(_: TsEnumDecl) { typescript |= true; scoped |= true; }
        visit_ts_module_decl(_: TsModuleDecl) { typescript |= true; scoped |= true; }
        visit_ts_as_expr(_: TsAsExpr) { casts |= true; }
        visit_ts_satisfies_expr(_: TsSatisfiesExpr) { casts |= true; }
        visit_ts_type_assertion(_: TsTypeAssertion) { casts |= true; }
        visit_ts_instantiation(_: TsInstantiation) { casts |= true; }
        visit_ts_const_assertion(_: TsConstAssertion) { typescript |= true; casts |= true; }
        visit_ts_non_null_expr(_: TsNonNullExpr) { typescript |= true; casts |= true; }
        visit_ts_param_prop(node: TsParamProp) {
            typescript |= true;
            parameter_decorators |= !node.decorators.is_empty();
        }

        visit_ident(node: Ident) { typescript |= node.optional; }
        visit_array_pat(node: ArrayPat) { typescript |= node.optional; }
        visit_object_pat(node: ObjectPat) { typescript |= node.optional; }
        visit_var_decl(node: VarDecl) { typescript |= node.declare; }
        visit_var_declarator(node: VarDeclarator) { typescript |= node.definite; }
        visit_fn_decl(node: FnDecl) { typescript |= node.declare; }
        visit_class_decl(node: ClassDecl) { typescript |= node.declare; }
        visit_class(node: Class) { typescript |= node.is_abstract || !node.implements.is_empty(); }
        visit_constructor(node: Constructor) {
            typescript |= node.accessibility.is_some() || node.body.is_none();
        }
        visit_class_method(node: ClassMethod) {
            typescript |= node.accessibility.is_some() || node.is_optional || node.is_override;
        }
        visit_private_method(node: PrivateMethod) {
            typescript |= node.accessibility.is_some() || node.is_optional || node.is_override;
        }
        visit_class_prop(node: ClassProp) {
            typescript |= node.accessibility.is_some() || node.is_optional || node.is_override;
            typescript |= node.readonly || node.definite || node.declare || node.is_abstract;
        }
        visit_private_prop(node: PrivateProp) {
            typescript |= node.accessibility.is_some() || node.is_optional || node.is_override;
            typescript |= node.readonly || node.definite;
        }
        visit_auto_accessor(node: AutoAccessor) {
            accessors |= true;
            typescript |= node.accessibility.is_some() || node.is_override;
            typescript |= node.definite || node.is_abstract;
        }

        visit_module_decl(node: ModuleDecl) {
            scoped |= true;
            typescript |= node.is_ts_import_equals() || node.is_ts_export_assignment();
            typescript |= node.is_ts_namespace_export();
        }
        visit_import_named_specifier(node: ImportNamedSpecifier) { typescript |= node.is_type_only; }
        visit_named_export(node: NamedExport) { typescript |= node.type_only; }
        visit_export_named_specifier(node: ExportNamedSpecifier) { typescript |= node.is_type_only; }
        visit_export_all(node: ExportAll) { typescript |= node.type_only; }

        visit_decorator(_: Decorator) { decorators |= true; }
        visit_param(node: Param) { parameter_decorators |= !node.decorators.is_empty(); }
        visit_jsx_element(_: JSXElement) { jsx |= true; }
        visit_jsx_fragment(_: JSXFragment) { jsx |= true; }
        visit_meta_prop_expr(node: MetaPropExpr) { import_meta |= node.kind == MetaPropKind::ImportMeta; }
    }

    fn visit_import_decl(&mut self, node: &ImportDecl) {
        self.typescript |= node.type_only;
        self.imports.extend((!node.type_only).then(|| node.src.value.to_string_lossy().into_owned()));
        node.visit_children_with(self);
    }

    fn visit_call_expr(&mut self, node: &CallExpr) {
        let loads =
            node.callee.is_import() || node.callee.as_expr().is_some_and(|callee| callee.is_ident_ref_to("require"));
        if let Some(Lit::Str(specifier)) = node.args.first().filter(|_| loads).and_then(|first| first.expr.as_lit()) {
            self.imports.push(specifier.value.to_string_lossy().into_owned());
        }
        node.visit_children_with(self);
    }

    fn visit_function(&mut self, node: &Function) {
        self.typescript |= node.body.is_none();
        self.note_third_parameter(node.params.get(2).map(|parameter| &parameter.pat));
        self.inside_function(node);
    }

    fn visit_arrow_expr(&mut self, node: &ArrowExpr) {
        self.note_third_parameter(node.params.get(2));
        self.inside_function(node);
    }

    fn visit_await_expr(&mut self, node: &AwaitExpr) {
        self.note_await(true);
        node.visit_children_with(self);
    }

    fn visit_for_of_stmt(&mut self, node: &ForOfStmt) {
        self.note_await(node.is_await);
        node.visit_children_with(self);
    }

    fn visit_using_decl(&mut self, node: &UsingDecl) {
        self.note_await(node.is_await);
        node.visit_children_with(self);
    }
}
