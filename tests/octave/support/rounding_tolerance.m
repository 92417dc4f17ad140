% For `assert`: 0, unless the workers' processors differ. An i386 rounds randn and randg in another way.
% Another stream of random numbers would differ in every digit.
function tolerance = rounding_tolerance ()
  tolerance = -1e-12 * ~isempty (getenv ("PARHIVE_TEST_MIXED_PROCESSORS"));
end
