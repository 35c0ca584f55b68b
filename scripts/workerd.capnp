# Bare workerd, for a folder that `toolweir export worker` wrote. It stands for that folder's
# wrangler.toml. scripts/serve adds the secrets, and says where the port and the state are.
using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [
    (name = "toolweir", worker = .toolweir),
    (name = "state", disk = (writable = true)),
    (name = "internet", network = (allow = ["public", "private"], tlsOptions = (trustBrowserCas = true))),
  ],
  sockets = [(name = "http", http = (), service = "toolweir")],
);

const toolweir :Workerd.Worker = (
  modules = [
    (name = "worker.js", esModule = embed "src/worker.js"),
    (name = "toolweir.wasm", wasm = embed "src/toolweir.wasm"),
    (name = "config.json", text = embed "src/config.json"),
  ],
  compatibilityDate = "2026-09-01",
  compatibilityFlags = ["enable_request_signal", "request_signal_passthrough"],
  bindings = [
    (name = "TOOLWEIR_ACCOUNTS", durableObjectNamespace = "Account"),
    (name = "TOOLWEIR_LOG", durableObjectNamespace = "AuditLog"),
    # secrets
  ],
  durableObjectNamespaces = [
    (className = "Account", uniqueKey = "accounts", enableSql = true),
    (className = "AuditLog", uniqueKey = "log", enableSql = true),
  ],
  durableObjectStorage = (localDisk = "state"),
);
