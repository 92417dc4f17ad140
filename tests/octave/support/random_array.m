% Small numbers of one kind, with many ties and zeros, and now and then a NaN.
function x = random_array (dims, kind)
  x = (floor (9 * rand (dims)) - 4) .* (rand (dims) < 0.8) + 0;
  switch (kind)
    case "double"
      x = x / 2;
    case "nan"
      x(rand (dims) < 0.15) = NaN;
    case "complex"
      % Some parts are real by themselves.
      x = x + 1i * ceil (3 * rand (dims)) .* (rand (dims) < 0.3);
    case "single complex"
      x = single (random_array (dims, "complex"));
    case {"sparse", "sparse complex", "sparse logical"}
      inner = regexprep (kind, {'^sparse$', '^sparse '}, {"double", ""});
      x = sparse (random_array ([dims(1), prod(dims(2:end))], inner));
    case "cell"
      x = arrayfun (@(k) k * ones (1, k), abs (x), "UniformOutput", false);
    case "cellstr"
      x = arrayfun (@(k) sprintf ("w%d", k), x, "UniformOutput", false);
    otherwise
      x = cast (x, kind);
  end
end
