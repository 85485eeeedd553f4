// What most tests include, precompiled.
#include <gtest/gtest.h>

#include <random>

#include "pch/standard.h"
