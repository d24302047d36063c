-- This script has wrk make calls for a time, and check every reply. It prints the seconds that it took,
-- and then each call's latency in milliseconds, one on each line. It is for one thread.
--
-- Its arguments are a file that returns the turns (see wrk.go), the seconds, and the least number of calls.

local ffi = require("ffi")
ffi.cdef([[
  typedef struct { long seconds; int microseconds; int padding; } moment;
  int gettimeofday(moment *now, void *zone);
]])

local moment = ffi.new("moment")

local function now()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.seconds) + moment.microseconds / 1e6
end

-- Every id has as many digits as this one, so that a turn's Content-Length is fixed.
local firstID = 100000000

local turns, seconds, least, began
local latencies = {}
-- sent counts the calls that were begun. sentAt has the times of those that have no reply yet, by their number.
local sent = 0
local sentAt = {}

local function turnOf(number)
  return turns[number % #turns + 1]
end

function init(args)
  turns = dofile(args[1])
  seconds = tonumber(args[2])
  least = tonumber(args[3])
end

local function report()
  io.write("took\n", now() - began, "\n", table.concat(latencies, "\n"), "\n")
  os.exit(0)
end

function request()
  if began == nil then
    -- wrk asks for one request before it starts, only to see that it is well formed.
    began = now()
    return wrk.format("GET")
  end
  if sent >= least and now() - began >= seconds then
    if #latencies == sent then
      report()
    end
    -- wrk would abandon the calls that are out when it stops, and the audit records could not be counted.
    -- So each connection now waits for a reply to nothing, while the others finish.
    return ""
  end
  local number = sent
  sent = sent + 1
  sentAt[number] = now()
  local turn = turnOf(number)
  return turn.start .. (firstID + number) .. turn.rest
end

local function refuse(status, body)
  io.stderr:write("wrong reply: ", status, " ", body:sub(1, 500), "\n")
  os.exit(1)
end

function response(status, _, body)
  local id = body:match('^{"jsonrpc":"2.0","id":(%d+),')
  local number = id and id - firstID
  if status ~= 200 or not sentAt[number] then
    refuse(status, body)
  end
  latencies[#latencies + 1] = (now() - sentAt[number]) * 1000
  sentAt[number] = nil
  for _, wanted in ipairs(turnOf(number).wanted) do
    if not body:find(wanted, 1, true) then
      refuse(status, body)
    end
  end
end

-- wrk calls this only if its own time runs out.
function done()
  io.stderr:write("some calls got no reply\n")
  os.exit(1)
end
