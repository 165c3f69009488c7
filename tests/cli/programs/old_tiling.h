#pragma once

struct Tiling {
  float step;
};
