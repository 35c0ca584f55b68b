//! The words that the classifier knows. This file is data: the rules that use it are beside it.
//!
//! A word belongs here for what it means wherever it appears, never for the sake of one server.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Category::{self, Destructive, Execute, Financial, Other, Read, Write};
use Certainty::{Always, Often, Seldom};

/// How often a word in a tool's name is the verb, and not a noun.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// "comment", "order"; also verbs too vague to rely on, such as "generate".
    Seldom,
    /// "list", "run", "merge"
    Often,
    /// "get", "delete"
    Always,
}

#[rustfmt::skip]
const VERBS: &[(Category, Certainty, &str)] = &[
    (Read, Always, "
        get fetch read retrieve describe show find lookup inspect browse enumerate explain explore
        discover obtain examine locate compare analyze analyse summarize summarise calculate
        inquire recall suggest recommend identify determine geocode autocomplete whoami ls cat grep glob
        peek exists hget hgetall mget lrange smembers"),
    (Read, Often, "
        list search view query count check validate preview diff estimate detect extract parse
        translate scrape download tail ping poll wait see look return predict forecast blame measure
        assess diagnose troubleshoot decode encode traverse introspect"),
    (Read, Seldom, "
        display provide give tell ask filter scan audit lint monitor trace compute convert export
        quote head stat top help screenshot snapshot gather classify rank visualize visualise think
        research"),
    // Whether these verbs read or write depends on their object: one resolves a name, but also an
    // incident.
    (Other, Seldom, "resolve load select verify watch collect answer"),
    (Write, Always, "
        create add update edit modify write put insert upsert append prepend set save rename move
        replace assign attach detach send submit publish invite approve reject accept decline
        dismiss mark enable disable activate deactivate toggle configure register enroll subscribe
        follow join leave apply manage grant deny ban mute kick suspend adjust amend alter
        revise rewrite reply respond notify acknowledge ack snooze escalate promote demote provision
        allocate associate disassociate dissociate bind initialize initialise init setup ingest
        persist remember memorize increment decrement incr decr rotate regenerate renew extend
        reorder reprioritize prioritize organize arrange resize rebase revert undo redo rollback
        migrate seed populate fix repair refactor cancel abort pause resume finalize confirm
        authorize authenticate login logout signup connect disconnect mkdir mv cp chmod chown touch
        hset mset lpush rpush lpop rpop sadd zadd enqueue dequeue emit broadcast upvote downvote
        retweet hide protect freeze deprecate mutate transform define declare establish reserve
        switch pop consume claim acquire encrypt rescind retire hire delegate dedupe"),
    (Write, Often, "
        post patch change copy clone merge push commit checkout stash upload import sync store share
        close lock archive restore fork star pin link block transfer scale upgrade downgrade
        refresh forward complete finish stop end transition split fill sign vote react make place
        mount backup bump swap turn play skip install increase decrease annotate compose draw
        print cordon taint control bookmark favorite like rsvp duplicate checkin"),
    (Write, Seldom, "
        comment label tag flag log record report request review schedule release draft book
        message email mail tweet note issue file branch stage index cache track rate score group sort
        format generate render capture new pull queue plan map embed compress zip enrich use handle
        combine open"),
    (Execute, Always, "
        execute exec eval invoke launch spawn restart reboot rerun retry simulate optimize optimise
        compile interpret navigate click press hover drag scroll tap swipe automate orchestrate
        perform initiate interact"),
    (Execute, Often, "
        run start trigger dispatch deploy build call backtest sweep train crawl boot replay
        reload bash powershell sudo ssh evaluate"),
    (Execute, Seldom, "test benchmark debug process type shell do go act tune profile rollout"),
    (Destructive, Always, "
        delete del remove rm rmdir destroy drop purge wipe erase truncate reset clear terminate kill
        revoke uninstall prune flush flushall flushdb overwrite discard expunge evict forget nuke
        obliterate annihilate eradicate eliminate shred scrub zap decommission deprovision teardown
        dispose deregister invalidate shutdown cleanup abandon redact destruct"),
    (Destructive, Often, "trash clean empty drain void expire burn tear shut strip"),
    (Financial, Always, "
        pay buy sell withdraw liquidate redeem donate lend borrow repay reimburse disburse remit
        invest unstake rebalance spend topup"),
    (Financial, Often, "purchase refund charge deposit trade stake mint bet wager bid settle payout"),
    (Financial, Seldom, "order wire fund tip bill invoice exchange"),
    // Spanish, Portuguese, French and German, as far as tools are named in them.
    (Read, Always, "
        obtener obtiene listar buscar busca consultar leer obter ler obtenir lister chercher
        rechercher lire abrufen suchen lesen auflisten"),
    (Write, Always, "
        crear crea agregar actualizar actualiza guardar modificar editar enviar cancelar criar
        adicionar atualizar salvar creer créer ajouter modifier envoyer erstellen aktualisieren
        speichern senden"),
    (Execute, Always, "ejecutar ejecuta executar executer exécuter lancer ausführen starten"),
    (Destructive, Always, "
        eliminar elimina borrar borra excluir apagar deletar remover supprimer supprime effacer
        löschen loeschen löscht entfernen"),
    (Financial, Always, "pagar comprar vender transferir payer acheter vendre bezahlen kaufen"),
];

/// A class of words other than verbs.
#[derive(Debug, Clone, Copy)]
pub(super) enum Class {
    /// Something that one looks at. A name with no verb that ends in such a word is taken to read.
    Report,
    /// A thing that servers keep, or a word that qualifies one. It is never taken for an unknown
    /// verb.
    Thing,
    /// A noun for money. A tool that changes such a thing is Financial.
    Money,
    /// A noun that means money only if the tool also has a `MoneyContext` word.
    MaybeMoney,
    /// A word that shows that a tool deals with money.
    MoneyContext,
    /// A word that only a server that trades or pays has much use for.
    Market,
    /// On a server that trades or pays, money that is at stake.
    Stake,
    /// On such a server, something that governs what it trades or charges.
    Control,
    /// On such a server, something that can be changed without touching money.
    Sideline,
    /// A run on past or made-up data.
    Simulation,
    /// A verb that leaves it to an argument to say what is done: `manage_orders`.
    Dispatching,
    /// A word after which "order" means a sequence, and not a trade.
    Arrangement,
    /// Confidential wherever it is mentioned.
    Secret,
    /// Confidential when a tool is named after it.
    Private,
    /// A place where people keep their own data.
    Store,
    /// A noun for permissions. A tool that changes such a thing changes who may do what.
    Access,
    /// Text that strangers can write.
    Untrusted,
    /// A word for sending data to someone else.
    Outbound,
    /// A query in this language, or to this store, can also write.
    QueryLanguage,
    /// A verb that takes its meaning from its object: "run a search".
    LightVerb,
    /// A noun that makes a light verb read-only, as "search" does in "run a search".
    Lookup,
    /// A word that is skipped before the first verb of a description.
    Filler,
    /// A word that starts a clause whose verbs are not the tool's own.
    Subordinator,
    /// A verb that means reading in a sentence ("returns the user"), and says nothing in a name
    /// (`return_order`).
    Prose,
    /// A word for an identifier, such as an id or a name.
    Identifier,
    /// A preposition, which ends the part of a name that holds its head noun.
    Preposition,
}

#[rustfmt::skip]
const CLASSES: &[(Class, &str)] = &[
    (Class::Report, "
        info information detail status stats statistics summary overview history log metric metadata
        schema usage health version result report analytics analysis insight documentation docs doc
        guide instruction reference example tree balance price quote weather news trend total
        breakdown distribution timeline definition description diagnostics capabilities availability
        coverage changelog inventory ranking leaderboard performance progress size time date me
        outline structure hierarchy lineage dependencies recommendation suggestion comparison
        chart ticker fundamentals earnings indicator directions distance about faq
        healthcheck"),
    (Class::Thing, "
        all my current recent latest active available popular trending top related similar public
        pending daily weekly monthly historical upcoming user account member team group role
        organization org workspace project repo repository branch commit issue ticket task comment
        label tag file folder directory page document note message channel thread email contact
        customer product item order invoice event calendar meeting database table column field row
        record index collection dataset model dashboard alert incident error job workflow pipeline
        cluster node pod namespace service deployment resource instance region zone domain image
        video article paper package library component template category type symbol market stock
        company country language location holding position transaction option code api web git"),
    (Class::Money, "
        payment payout refund charge order trade fund money cash invoice withdrawal deposit purchase
        wire loan bet wager payroll remittance buy sell crypto btc eth usdc usdt leverage"),
    (Class::MaybeMoney, "
        transfer transaction tx subscription position swap token coin checkout credit bill balance
        send bridge asset booking"),
    (Class::MoneyContext, "
        amount currency price money fund payment wallet bank billing usd cent dollar crypto
        blockchain trading brokerage stock ticker iban erc nft slippage"),
    (Class::Market, "trading brokerage portfolio payment payout wallet pnl leverage"),
    (Class::Stake, "
        position live margin collateral liquidity holding transfer swap transaction tx checkout
        subscription billing balance stoploss takeprofit liquidation allocation exposure"),
    (Class::Control, "
        bot strategy algorithm algo robot controller executor deployment trading trader risk limit
        loss profit hedge config configuration setting mode blacklist whitelist allowlist blocklist
        lock account subaccount portfolio wallet vault pool allowance option future perp entry exit
        grid bracket trailing rule automation signal webhook plan coupon discount promotion dispute
        mandate card payee beneficiary recipient bank bill credit settlement"),
    (Class::Sideline, "
        watchlist alert notification note comment tag label favorite bookmark chart drawing layout
        dashboard screener indicator report project notebook file folder object document code
        customer contact product feedback login logout"),
    (Class::Simulation, "backtest backtesting compile transpile optimization optimisation hyperopt"),
    (Class::Dispatching, "
        manage write handle execute exec run call perform invoke use do control process dispatch make
        request"),
    (Class::Arrangement, "sort display column row field tab item list layer slide z work"),
    (Class::Secret, "
        secret credential password passphrase passwd kubeconfig mnemonic apikey balance salary ssn
        payroll medical"),
    (Class::Private, "
        token key env cookie vault certificate keychain wallet portfolio holding position
        transaction payment invoice billing bank tax patient employee customer contact email mail
        inbox clipboard config configuration private personal account"),
    (Class::Store, "file document drive repository repo database sql note memory calendar message order"),
    (Class::Access, "permission role acl iam policy collaborator admin access firewall owner ownership"),
    (Class::Untrusted, "
        web url webpage website browser scrape crawl email mail inbox message comment issue ticket
        review post tweet discussion thread feed chat news"),
    (Class::Outbound, "send post publish share upload forward email mail reply tweet broadcast webhook"),
    (Class::QueryLanguage, "
        sql graphql cypher gremlin sparql database db mysql postgres postgresql sqlite mssql raw
        mariadb oracle snowflake redshift bigquery athena clickhouse duckdb neo"),
    (Class::LightVerb, "perform do run execute conduct make"),
    (Class::Lookup, "search lookup select readonly comparison calculation analysis"),
    (Class::Filler, "
        this the a an it tool function endpoint method command operation action use used using to
        for that which you can will is lets let allows allow helps help enables user users agent
        also please when need want should be call useful beta deprecated experimental preferred
        batch bulk"),
    (Class::Subordinator, "
        that which who when whether how what where why before after if unless so such including like
        without not never can could would should may might given"),
    (Class::Prose, "return provide give tell"),
    (Class::Identifier, "id identifier name url uri address path symbol dns hostname reference"),
    (Class::Preposition, "by for of in on at from to with near between per against"),
];

/// Verbs of languages that are written without spaces or that inflect by suffix, found as
/// substrings: Korean, then Japanese, then simplified and traditional Chinese.
#[rustfmt::skip]
pub(super) const CJK_VERBS: &[(Category, &str)] = &[
    (Read, "
        조회 검색 확인 가져 읽 반환 나열 목록 보여 불러 분석 계산 찾
        取得 検索 一覧 参照 確認 照会 表示 読み 返し 返す 分析 計算
        获取 獲取 查询 查詢 查看 搜索 搜尋 检索 列出 读取 讀取 返回 查找 显示 顯示 检查 计算"),
    (Write, "
        생성 추가 수정 변경 저장 등록 작성 설정 전송 발송 보내 보냅 업로드 업데이트 취소 이동 만들 만듭
        作成 追加 更新 変更 保存 登録 設定 送信 編集 投稿 書き込 アップロード キャンセル 移動
        创建 創建 建立 新建 新增 添加 修改 写入 寫入 设置 发送 發送 上传 上傳 编辑 发布 提交 取消 移动 生成"),
    (Execute, "
        실행 수행 시작 배포
        実行 起動 開始 デプロイ
        执行 執行 运行 運行 启动 啟動 重启 部署 调用"),
    (Destructive, "
        삭제 제거 초기화 폐기 지웁 지우
        削除 消去 破棄 初期化 リセット
        删除 刪除 移除 清空 清除 销毁 重置"),
    (Financial, "
        매수 매도 주문 결제 송금 이체 출금 환불 구매 청산 환전
        注文 発注 購入 売却 決済 送金 振込 出金 返金 支払
        下单 下單 买入 卖出 購買 购买 支付 付款 转账 轉帳 提现 退款 平仓 平倉 开仓 開倉 撤单 划转"),
];

/// Korean and Japanese nouns for something that one looks at. A phrase that ends in one reads,
/// whatever it is a report of.
pub(super) const CJK_REPORTS: &str = "
    내역 현황 시세 순위 추이 동향 정보 상세 잔고 현재가 호가 지수 집계 손익 실적 의견 가능 履歴 状況 情報 残高";

/// Confidential things, in the languages of [`CJK_VERBS`].
pub(super) const CJK_SECRETS: &str = "
    잔고 잔액 예수금 계좌 비밀번호 인증정보 残高 口座 パスワード 認証情報 余额 餘額 密码 密碼 密钥 凭证";

#[derive(Default, Clone, Copy)]
struct Entry {
    verb: Option<(Category, Certainty)>,
    classes: u32,
}

static WORDS: LazyLock<HashMap<&str, Entry>> = LazyLock::new(|| {
    let mut words = HashMap::<_, Entry>::new();
    for &(category, certainty, list) in VERBS {
        for word in list.split_whitespace() {
            words.entry(word).or_default().verb = Some((category, certainty));
        }
    }
    for &(class, list) in CLASSES {
        for word in list.split_whitespace() {
            words.entry(word).or_default().classes |= class.bit();
        }
    }
    words
});

/// What a lower-case word means as a verb, exactly as it is spelled.
pub(super) fn verb(word: &str) -> Option<(Category, Certainty)> {
    WORDS.get(word)?.verb
}

pub(super) fn knows(word: &str) -> bool {
    WORDS.contains_key(word)
}

impl Class {
    /// Whether a lower-case word, or its singular, is of this class.
    pub(super) fn has(self, word: &str) -> bool {
        let listed =
            |word: &str| WORDS.get(word).is_some_and(|entry| entry.classes & self.bit() != 0);
        listed(word)
            || word.strip_suffix('s').is_some_and(listed)
            || word
                .strip_suffix("es")
                .is_some_and(|stem| stem.ends_with(['h', 's', 'x']) && listed(stem))
            || word.strip_suffix("ies").is_some_and(|stem| listed(&format!("{stem}y")))
    }

    /// The first of some words that is of this class.
    pub(super) fn find(self, words: &[String]) -> Option<&str> {
        words.iter().map(String::as_str).find(|word| self.has(word))
    }

    fn bit(self) -> u32 {
        1 << self as u32
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn no_verb_has_two_meanings() {
        let english = super::VERBS.iter().map(|(_, _, list)| list);
        let lists = english.chain(super::CJK_VERBS.iter().map(|(_, list)| list));
        let mut seen = HashSet::new();
        for word in lists.flat_map(|list| list.split_whitespace()) {
            assert!(seen.insert(word), "{word} is listed twice");
        }
    }
}
