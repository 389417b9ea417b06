//! OpenSSL's errors, under the codes and words that they have in Node, which programs test for.

use std::borrow::Cow;

use deno_error::{AdditionalProperties, JsErrorBox, JsErrorClass, PropertyValue};
use openssl::error::ErrorStack;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    class: &'static str,
    message: String,
    properties: Vec<(&'static str, String)>,
}

impl Failure {
    pub fn coded(code: &str, message: impl Into<String>) -> Self {
        Self { class: "Error", message: message.into(), properties: vec![("code", code.to_owned())] }
    }

    pub fn of_type(code: &str, message: &str) -> Self {
        Self { class: "TypeError", ..Self::coded(code, message) }
    }

    fn operation(message: impl Into<String>) -> Self {
        Self::coded("ERR_CRYPTO_OPERATION_FAILED", message)
    }
}

impl From<JsErrorBox> for Failure {
    fn from(error: JsErrorBox) -> Self {
        Self::operation(error.to_string())
    }
}

impl From<ErrorStack> for Failure {
    fn from(stack: ErrorStack) -> Self {
        let Some(error) = stack.errors().first() else { return Self::operation("The operation failed") };
        let (library, reason) = (error.library().unwrap_or_default(), error.reason().unwrap_or_default());
        let prefix = match error.library_code() {
            3 => "BN_",
            4 => "RSA_",
            5 => "DH_",
            6 => "EVP_",
            9 => "PEM_",
            11 => "X509_",
            13 => "ASN1_",
            15 => "CRYPTO_",
            16 => "EC_",
            35 => "PKCS12_",
            _ => "",
        };
        let code = format!("ERR_OSSL_{prefix}{}", reason.to_uppercase().replace(' ', "_"));
        Self {
            class: "Error",
            message: format!("error:{:08X}:{library}::{reason}", error.code()),
            properties: vec![("library", library.to_owned()), ("reason", reason.to_owned()), ("code", code)],
        }
    }
}

impl JsErrorClass for Failure {
    fn get_class(&self) -> Cow<'static, str> {
        self.class.into()
    }

    fn get_message(&self) -> Cow<'static, str> {
        self.message.clone().into()
    }

    fn get_additional_properties(&self) -> AdditionalProperties {
        let properties = self.properties.clone().into_iter();
        Box::new(properties.map(|(name, value)| (name.into(), PropertyValue::String(value.into()))))
    }

    fn get_ref(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        self
    }
}
