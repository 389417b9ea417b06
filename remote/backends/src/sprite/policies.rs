//! What a Sprite may reach and use. Setting a policy replaces the whole of it.

use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{ErrorKind, Result, Sprite, or_default};

/// With no rules, everything is allowed. With any, only what they allow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct NetworkPolicy {
    #[serde(default, deserialize_with = "or_default")]
    pub rules: Vec<NetworkRule>,
}

/// Either a `domain` with the `action` `allow` or `deny`, or `include` set to `defaults`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct NetworkRule {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub include: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PrivilegesPolicy {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_new_privileges: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct ResourcesPolicy {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryPolicy>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct MemoryPolicy {
    #[serde(default)]
    pub limit_mb: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscale: Option<bool>,
}

impl Sprite {
    pub async fn network_policy(&self) -> Result<NetworkPolicy> {
        self.policy("network").await
    }

    pub async fn set_network_policy(&self, policy: &NetworkPolicy) -> Result<()> {
        self.set_policy("network", policy).await
    }

    pub async fn privileges_policy(&self) -> Result<PrivilegesPolicy> {
        self.optional_policy("privileges").await
    }

    pub async fn set_privileges_policy(&self, policy: &PrivilegesPolicy) -> Result<()> {
        self.set_policy("privileges", policy).await
    }

    pub async fn resources_policy(&self) -> Result<ResourcesPolicy> {
        self.optional_policy("resources").await
    }

    pub async fn set_resources_policy(&self, policy: &ResourcesPolicy) -> Result<()> {
        self.set_policy("resources", policy).await
    }

    async fn policy<T: DeserializeOwned + Default>(&self, kind: &str) -> Result<T> {
        self.request(Method::GET, &["policy", kind], &format!("read the {kind} policy of")).json().await
    }

    /// How the service answers for one that was never set is not documented.
    async fn optional_policy<T: DeserializeOwned + Default>(&self, kind: &str) -> Result<T> {
        match self.policy(kind).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(T::default()),
            policy => policy,
        }
    }

    async fn set_policy(&self, kind: &str, policy: impl Serialize) -> Result<()> {
        let mut request =
            self.request(Method::POST, &["policy", kind], &format!("set the {kind} policy of")).body(policy);
        request.send().await.map(drop)
    }
}
