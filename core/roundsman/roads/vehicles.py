"""The profiles that OSRM lacks: its car, made as large and as heavy as a van or a truck."""

from typing import NamedTuple


class GoodsVehicle(NamedTuple):
    access: str  # OpenStreetMap's key for vehicles of this class
    height: float  # metres
    width: float
    length: float
    weight: float  # kilograms, fully laden
    top_speed: float  # km/h


GOODS_VEHICLES = {
    "van": GoodsVehicle("goods", height=2.8, width=2.1, length=6, weight=3500, top_speed=120),
    "truck": GoodsVehicle("hgv", height=4, width=2.55, length=10, weight=18000, top_speed=80),
}
# OSRM reads only the first of a way's limits of each kind, and next to none on a node.
_LUA = """
local setup, process_way, process_node = stock.setup, stock.process_way, stock.process_node
local is_truck = vehicle.access == "hgv"

function stock.setup()
  local profile = setup()
  profile.vehicle_height, profile.vehicle_width = vehicle.height, vehicle.width
  profile.vehicle_length, profile.vehicle_max_speed = vehicle.length, vehicle.top_speed
  table.insert(profile.access_tags_hierarchy, 1, vehicle.access)
  table.insert(profile.restrictions, 1, vehicle.access)
  return profile
end

-- Whether a way or a node is closed to the vehicle, and whether it is open only to reach a stop.
local function bans(element)
  local function tag(key) return element:get_value_by_key(key) or "" end
  local function is_local(text) return text:find("destination") or text:find("delivery") end
  local closed = is_truck and
    (tag("maxheight") == "below_default" or (tag("goods") == "no" and tag("hgv") == ""))
  local local_only = is_truck and tag("hgv") == "delivery"
  for _, size in ipairs({"height", "width", "length"}) do
    for _, key in ipairs({"max" .. size, "max" .. size .. ":physical"}) do
      closed = closed or (Measure.parse_value_meters(tag(key)) or math.huge) < vehicle[size]
    end
  end
  for _, limit in ipairs({"maxweight", "maxweightrating"}) do
    for _, key in ipairs({limit, limit .. ":" .. vehicle.access}) do
      if (Measure.parse_value_kilograms(tag(key)) or math.huge) < vehicle.weight then
        if is_local(tag(key .. ":conditional")) then local_only = true else closed = true end
      end
    end
  end
  for _, key in ipairs({vehicle.access, "motor_vehicle", "vehicle", "access"}) do
    for rule, limit in tag(key .. ":conditional"):gmatch("(%a+) *@[ (]*weight%a* *>([^;)]+)") do
      if (Measure.parse_value_kilograms(limit) or math.huge) < vehicle.weight then
        closed, local_only = closed or rule == "no", local_only or is_local(rule)
      end
    end
  end
  return closed, local_only
end

function stock.process_way(profile, way, result, relations)
  if not (way:get_value_by_key("highway") or way:get_value_by_key("route")) then return end
  local closed, local_only = bans(way)
  if closed then return end
  profile.vehicle_weight = local_only and 0 or vehicle.weight  -- OSRM knows no exemptions
  process_way(profile, way, result, relations)
  if local_only then result.forward_restricted, result.backward_restricted = true, true end
end

function stock.process_node(profile, node, result, relations)
  process_node(profile, node, result, relations)
  if bans(node) then obstacle_map:add(node, Obstacle.new(obstacle_type.barrier)) end
end
"""


def based_on(profile: str) -> tuple[str, str]:
    """The profile of OSRM's that ``profile`` starts from, and the Lua that changes that one."""
    if profile not in GOODS_VEHICLES:
        return profile, ""
    fields = (f"{name} = {value!r}" for name, value in GOODS_VEHICLES[profile]._asdict().items())
    return "car", f"local vehicle = {{{', '.join(fields)}}}{_LUA}"
