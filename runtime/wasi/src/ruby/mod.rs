//! Makes a command of the CRuby that ruby.wasm publishes on npm.
//!
//! Those builds are libraries for a JavaScript host: they have no `_start`, and import a bridge to JavaScript.
//! We leave the bridge out, start the interpreter, and have it evaluate `main.rb`.

use wasmtime::{Instance, Module, Store, format_err};

use crate::failure::exit_status;
use crate::files::Files;
use crate::preview1::{self, Guest};
use crate::{Failure, Invocation, View};

const INIT: &str = "ruby-init: func(args: list<string>) -> ()";
const EVAL: &str = "rb-eval-string-protect: func(str: string) -> tuple<handle<rb-abi-value>, s32>";
const EARLY_PREFIXES: [&str; 4] = ["-E", "-W", "--enable", "--disable"];
/// The library serves these from files packed into it.
const PACKED: [&str; 2] = ["/usr", "/bundle"];
/// Another name for the root, by which a working directory beneath those is reached.
const REAL_ROOT: &str = "/.real";
const MAIN: &str = include_str!("main.rb");

pub fn is_library(module: &Module) -> bool {
    module.get_export(INIT).is_some() && module.get_export(EVAL).is_some()
}

pub async fn run(module: &Module, mut invocation: Invocation) -> Result<u32, Failure> {
    let (files, mut cwd) = (Files::new(&invocation)?, String::new());
    if let View::Real { cwd: path } = &invocation.view {
        let root = if PACKED.iter().any(|packed| path.starts_with(packed)) { REAL_ROOT } else { "" };
        cwd = format!("{root}{}", path.display());
        // Ruby keeps a working directory of its own, so it sends only absolute paths and none need be guessed at.
        invocation.view = View::Preopens(["/", REAL_ROOT].map(|name| (name.into(), "/".into())).into());
    }
    let args = interpreter_args(&invocation.args, cwd)?;
    // RubyGems would look in the home directory at each start, and be refused.
    for (name, value) in [("GEM_PATH", "/bundle"), ("GEM_SPEC_CACHE", "/bundle/specs")] {
        if !invocation.env.iter().any(|(given, _)| given == name) {
            invocation.env.push((name.into(), value.into()));
        }
    }
    let (mut linker, mut store) = preview1::prepare(module, files, invocation)?;
    let ran = async {
        // A handle is the value's own address.
        for name in ["resource_new_rb-abi-value", "resource_get_rb-abi-value"] {
            linker.func_wrap("canonical_abi", name, |handle: u32| handle)?;
        }
        linker.define_unknown_imports_as_traps(module)?;
        let instance = linker.instantiate_async(&mut store, module).await?;
        preview1::call(&mut store, instance, "_initialize").await?;

        let mut list = Vec::new();
        for arg in &args {
            let (at, length) = lend(&mut store, instance, format!("{arg}\0").as_bytes()).await?;
            list.extend([at, length].map(u32::to_le_bytes).concat());
        }
        let (list, _) = lend(&mut store, instance, &list).await?;
        let init = instance.get_typed_func::<(u32, u32), ()>(&mut store, INIT)?;
        // It looks for its built-in libraries in `/`, which is none of the script's doing.
        store.data_mut().is_probing = true;
        init.call_async(&mut store, (list, args.len().try_into()?)).await?;
        store.data_mut().is_probing = false;

        let main = lend(&mut store, instance, format!("{MAIN}\0").as_bytes()).await?;
        instance.get_typed_func::<(u32, u32), u32>(&mut store, EVAL)?.call_async(&mut store, main).await
    };
    // `main.rb` ends by exiting, unless the interpreter has refused its options and said so.
    ran.await.map_or_else(exit_status, |_| Ok(1))
}

/// The interpreter gets the options that it can act on while it starts. `main.rb` gets the directory, and all the rest.
fn interpreter_args(given: &[String], cwd: String) -> Result<Vec<String>, Failure> {
    let mut rest = given.iter().skip(1).cloned().peekable();
    let (mut early, mut late) = (Vec::new(), Vec::new());
    while let Some(option) = rest.next_if(|arg| arg.starts_with('-') && arg != "-" && arg != "--") {
        match option.get(..2) {
            Some(flag @ ("-e" | "-r" | "-I")) => {
                let attached = Some(option[2..].to_owned()).filter(|value| !value.is_empty());
                let value = attached.or_else(|| rest.next());
                late.extend([flag.to_owned(), value.ok_or_else(|| Failure::Start(format!("{flag} needs a value")))?]);
            }
            Some("-E") if option.len() == 2 => early.extend([option].into_iter().chain(rest.next())),
            _ if option == "--version" => late.extend(["-e".into(), "puts RUBY_DESCRIPTION".into()]),
            _ if option == "-v" || option == "-w" || EARLY_PREFIXES.iter().any(|start| option.starts_with(start)) => {
                early.push(option);
            }
            // Such as -c and -n, which would act on our empty script and not on the user's.
            _ => {
                let taken = format!("-e, -r, -I, -v, -w, --version, {}", EARLY_PREFIXES.join(", "));
                return Err(Failure::Start(format!("this Ruby cannot take {option}; it takes {taken}")));
            }
        }
    }
    rest.next_if_eq("--");
    let encoding = (!early.iter().any(|option| option.starts_with("-E"))).then(|| "-EUTF-8".to_owned());
    let words = |words: &[&str]| Vec::from_iter(words.iter().map(|word| (*word).to_owned()));
    let start = [words(&["ruby"]), Vec::from_iter(encoding), early, words(&["-e_=0", "--", &cwd])];
    // `ruby -v` alone does not go on to read a script.
    if given.len() == 2 && given[1] == "-v" {
        late.extend(words(&["-e", ""]));
    }
    Ok(start.into_iter().chain([late, words(&["--"])]).flatten().chain(rest).collect())
}

/// Copies bytes into the guest's heap, and gives their address and length.
async fn lend(store: &mut Store<Guest>, instance: Instance, bytes: &[u8]) -> wasmtime::Result<(u32, u32)> {
    let length = bytes.len().try_into()?;
    let allocate = instance.get_typed_func::<(u32, u32, u32, u32), u32>(&mut *store, "cabi_realloc")?;
    let at = allocate.call_async(&mut *store, (0, 0, 4, length)).await?;
    let memory = instance.get_memory(&mut *store, "memory").ok_or_else(|| format_err!("it exports no memory"))?;
    memory.write(store, at as usize, bytes)?;
    Ok((at, length))
}
