-- For wrk: posts one file over and over, and counts the answers that are and are not as expected.
-- Arguments: the file, and the expected body. The last line printed is the counts, as JSON.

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
end

function response(status, _, body)
  if status ~= 200 or body ~= expected then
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
