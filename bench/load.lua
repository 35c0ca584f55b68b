-- For wrk: posts one file over and over, and counts the answers that are and are not as expected.
-- Arguments: the file, and text that every answer must have. With a number of accounts and a name
-- for the run, @account@ and @unique@ in the file and the Authorization header are filled in.
-- The last line printed is JSON.

local threads = {}
local expected

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  wrk.method = "POST"
  wrk.body = file:read("*a")
  file:close()
  expected = args[2]
  wrong = 0
  if args[3] then
    local template, authorization, sent = wrk.body, wrk.headers.authorization, 0
    request = function()
      sent = sent + 1
      local values = { account = math.random(tonumber(args[3])), unique = args[4] .. "-" .. sent }
      wrk.headers.authorization = authorization:gsub("@(%a+)@", values)
      return wrk.format(nil, nil, nil, (template:gsub("@(%a+)@", values)))
    end
  end
end

function response(status, _, body)
  if status ~= 200 or not body:find(expected, 1, true) then
    wrong = wrong + 1
  end
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    failed = failed + thread:get("wrong")
  end
  print(string.format('{"calls":%d,"failed":%d}', summary.requests, failed))
end
