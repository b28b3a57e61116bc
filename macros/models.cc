// Densities for rooflow.formula. They need not be normalised.

#include <cmath>

// Two exponential decays with lifetimes b and c. On the whole axis, a share a is of the first kind.
double dbexp(double x, double a, double b, double c)
{
   return a * std::exp(-x / b) / b + (1 - a) * std::exp(-x / c) / c;
}

// A Gaussian peak, with share a, over an exponential decay.
double peak_on_decay(double x, double a, double mean, double width, double lifetime)
{
   const double pull = (x - mean) / width;
   const double peak = std::exp(-pull * pull / 2) / (width * std::sqrt(2 * M_PI));
   return a * peak + (1 - a) * std::exp(-x / lifetime) / lifetime;
}
