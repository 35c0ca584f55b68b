# For QuantConnect/mcp-server at f4b37e8. Written from the schemas of its arguments and results, and
# never run against the service.
#
# By itself this reads, edits projects and runs backtests. Its rules for going live stand under a glob,
# which permits nothing, and apply once a policy of yours names the tool:
#
#   extends: quantconnect.yaml
#   tools:
#     create_live_algorithm, stop_live_algorithm: { action: require_approval }
#
# An algorithm that is live already may read the Object Store, so upload_object is yours to permit too.
version: "1"
default: deny
tools:
  read_account, list_projects, read_project, read_project_collaborators, read_project_nodes: {}
  read_file, read_compile, read_lean_versions, read_mcp_server_version, read_latest_mcp_server_version: {}
  list_backtests, read_backtest_chart, read_backtest_orders, read_backtest_insights: {}
  list_optimizations, read_optimization, estimate_optimization_time: {}
  list_live_algorithms, read_live_algorithm, read_live_chart, read_live_logs: {}
  read_live_portfolio, read_live_orders, read_live_insights: {}
  list_object_store_files, read_object_properties: {}
  check_syntax, complete_code, enhance_error_message, update_code_to_pep8, search_quantconnect: {}

  create_project, update_project, lock_project_with_collaborators, update_backtest, create_compile:
    rate_limit: 30/minute
  create_file, update_file_name, update_file_contents, patch_file:
    rate_limit: 30/minute
  check_initialization_errors:
    rate_limit: 10/minute

  create_backtest:
    rate_limit: 30/hour
    remember:
      - { as: qc_compile_of, key: result.backtest.backtestId, value: args.model.compileId, for: 7d }
  read_backtest:
    remember:
      - as: qc_backtested
        key: "memory.qc_compile_of[args.model.backtestId]"
        when:
          - { path: result.backtest.completed, op: eq, value: true }
          - { path: result.backtest.error, op: eq, value: "", default: "" }
        for: 1d

  "create_live_algorithm*":
    rate_limit: 3/day
    require:
      - conditions: [{ path: "memory.qc_backtested[args.model.compileId]", op: exists }]
        on_deny: Backtest this very compile first, and see with read_backtest that it completed.

  broadcast_live_command:
    action: deny
    reason: It reaches every live algorithm of the organization.
  create_project_collaborator, update_project_collaborator:
    action: deny
    reason: A collaborator can be given control of live trading, so only a person adds one.
