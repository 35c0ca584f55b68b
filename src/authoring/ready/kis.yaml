# For the trading server of soyjefu/kis-mcp at c8124d1. Written from its source, and never run against
# the broker. The server downloads each operation's code when it is called, and that code was not read.
#
# This allows the common reads of shares and funds, and cash orders on the paper account. To trade for
# real, add `real` to kis_order_accounts and set the budget: real orders are then limit buys and cancels.
version: "1"
default: deny

lists:
  kis_order_accounts: [demo]

# The server writes the keys of params, env_dv, and values that name its own _TRENV settings into a
# Python program as they are. So even a read is safe only with known keys and plain values.
all_tools:
  allowed_args:
    args: [api_type, params]
    args.params:
      [afhr_flpr_yn, api_type, auth, bass_dt, bymd, ccld_dvsn, cma_evlu_amt_icld_yn, cndt_pric, env_dv, excd,
       excg_id_dvsn_cd, fid_cond_mrkt_div_code, fid_input_date_1, fid_input_date_2, fid_input_iscd,
       fid_org_adj_prc, fid_period_div_code, fncg_amt_auto_rdpt_yn, fund_sttl_icld_yn, gubn, inqr_dvsn,
       inqr_dvsn_1, inqr_dvsn_3, inqr_end_dt, inqr_strt_dt, krx_fwdg_ord_orgno, modp, odno, ord_dv, ord_dvsn,
       ord_gno_brno, ord_qty, ord_unpr, orgn_odno, ovrs_excg_cd, ovrs_icld_yn, pd_dv, pdno, prcs_dvsn,
       prdt_type_cd, qty_all_ord_yn, rvse_cncl_dvsn_cd, sll_buy_dvsn_cd, sll_type, sort_sqn, stock_name, symb,
       tr_crcy_cd, unpr_dvsn]
  require:
    - conditions: [{ path: args.params.env_dv, op: in, value: [real, demo], default: real }]
  deny_if:
    - on_deny: Every value in params must be plain text.
      conditions:
        - any:
            - &code { path: args.params.afhr_flpr_yn, op: contains, value: _TRENV, default: "" }
            - { <<: *code, path: args.params.api_type }
            - { <<: *code, path: args.params.auth }
            - { <<: *code, path: args.params.bass_dt }
            - { <<: *code, path: args.params.bymd }
            - { <<: *code, path: args.params.ccld_dvsn }
            - { <<: *code, path: args.params.cma_evlu_amt_icld_yn }
            - { <<: *code, path: args.params.cndt_pric }
            - { <<: *code, path: args.params.excd }
            - { <<: *code, path: args.params.excg_id_dvsn_cd }
            - { <<: *code, path: args.params.fid_cond_mrkt_div_code }
            - { <<: *code, path: args.params.fid_input_date_1 }
            - { <<: *code, path: args.params.fid_input_date_2 }
            - { <<: *code, path: args.params.fid_input_iscd }
            - { <<: *code, path: args.params.fid_org_adj_prc }
            - { <<: *code, path: args.params.fid_period_div_code }
            - { <<: *code, path: args.params.fncg_amt_auto_rdpt_yn }
            - { <<: *code, path: args.params.fund_sttl_icld_yn }
            - { <<: *code, path: args.params.gubn }
            - { <<: *code, path: args.params.inqr_dvsn }
            - { <<: *code, path: args.params.inqr_dvsn_1 }
            - { <<: *code, path: args.params.inqr_dvsn_3 }
            - { <<: *code, path: args.params.inqr_end_dt }
            - { <<: *code, path: args.params.inqr_strt_dt }
            - { <<: *code, path: args.params.krx_fwdg_ord_orgno }
            - { <<: *code, path: args.params.modp }
            - { <<: *code, path: args.params.odno }
            - { <<: *code, path: args.params.ord_dv }
            - { <<: *code, path: args.params.ord_dvsn }
            - { <<: *code, path: args.params.ord_gno_brno }
            - { <<: *code, path: args.params.ord_qty }
            - { <<: *code, path: args.params.ord_unpr }
            - { <<: *code, path: args.params.orgn_odno }
            - { <<: *code, path: args.params.ovrs_excg_cd }
            - { <<: *code, path: args.params.ovrs_icld_yn }
            - { <<: *code, path: args.params.pd_dv }
            - { <<: *code, path: args.params.pdno }
            - { <<: *code, path: args.params.prcs_dvsn }
            - { <<: *code, path: args.params.prdt_type_cd }
            - { <<: *code, path: args.params.qty_all_ord_yn }
            - { <<: *code, path: args.params.rvse_cncl_dvsn_cd }
            - { <<: *code, path: args.params.sll_buy_dvsn_cd }
            - { <<: *code, path: args.params.sll_type }
            - { <<: *code, path: args.params.sort_sqn }
            - { <<: *code, path: args.params.stock_name }
            - { <<: *code, path: args.params.symb }
            - { <<: *code, path: args.params.tr_crcy_cd }
            - { <<: *code, path: args.params.unpr_dvsn }

tools:
  etfetn:
    require:
      - conditions: [{ path: args.api_type, op: in, value: [find_stock_code, find_api_detail, inquire_price] }]

  overseas_stock:
    require:
      - conditions:
          - path: args.api_type
            op: in
            value:
              [find_stock_code, find_api_detail, price, price_detail, dailyprice, inquire_balance, inquire_nccs]

  domestic_stock:
    require:
      - conditions:
          - path: args.api_type
            op: in
            value:
              [find_stock_code, find_api_detail, inquire_price, inquire_asking_price_exp_ccn,
               inquire_daily_price, inquire_daily_itemchartprice, chk_holiday, search_stock_info,
               inquire_balance, inquire_psbl_order, inquire_psbl_sell, inquire_daily_ccld, order_cash,
               order_rvsecncl]
    deny_if:
      - conditions:
          - &real { path: args.params.env_dv, op: neq, value: demo }
          - &cash { path: args.api_type, op: eq, value: order_cash }
          - any:
              - { path: args.params.ord_dv, op: neq, value: buy }
              - { path: args.params.ord_dvsn, op: neq, value: "00" }
        on_deny: A real order must be a limit buy, with ord_dvsn 00.
      - conditions:
          - *real
          - { path: args.api_type, op: eq, value: order_rvsecncl }
          - { path: args.params.rvse_cncl_dvsn_cd, op: neq, value: "02" }
        on_deny: A real order can be cancelled, and not amended.
      - conditions:
          - &order { path: args.api_type, op: in, value: [order_cash, order_rvsecncl] }
          - { path: args.params.env_dv, op: not_in, value_from: lists.kis_order_accounts }
        on_deny: Orders go to the paper account only. Set env_dv to demo.
      - conditions: [*order, { path: args.params.stock_name, op: exists }]
        on_deny: A name is matched loosely, so order by the code in pdno. find_stock_code gives it.
    limits:
      - { counter: kis_orders, window: minute, max: 10, when: [*order] }
      - counter: kis_won
        window: day
        max: 1000000
        when: [*real, *cash]
        increment_from: [args.params.ord_qty, args.params.ord_unpr]
