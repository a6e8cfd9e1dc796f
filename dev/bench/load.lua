-- Sends the reviews of a file in turn, each with a new serial number, and prints one JSON line.
local templates, count = {}, 0

function init(args)
  for line in io.lines(args[1]) do
    local parts = {}
    for part in (line .. args[2]):gmatch("(.-)" .. args[2]) do parts[#parts + 1] = part end
    templates[#templates + 1] = parts
  end
  first = tonumber(args[3])
end

function request()
  count = count + 1
  local body = table.concat(templates[count % #templates + 1], string.format("%010d", first + count))
  return wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format('{"requests":%d,"seconds":%f,"errors":%d,"p50":%f,"p99":%f,"worst":%f}\n',
    summary.requests, summary.duration / 1e6, e.connect + e.read + e.write + e.status + e.timeout,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, latency.max / 1e3))
end
