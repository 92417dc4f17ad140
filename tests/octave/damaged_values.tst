## Whatever bytes the decoder gets, it gives an error or a value that Octave can use.

%!error id=parhive:value:version __parhive__ ("decode", ["\002" __parhive__("encode", 1)(2:end)])

%!test
%! bytes = __parhive__ ("encode", {1, "text", speye(2), struct("a", {1, 2})});
%! for length = 1:numel (bytes) - 1
%!   error_of (@() __parhive__ ("decode", bytes(1:length)), "parhive:value:damaged", "damaged");
%! endfor

## Each of these nested cells claims all that is left, which would take 16 GB.
%!test
%! header = ["C" typecast(int64([2 1 1e6]), "char")];
%! error_of (@() __parhive__ ("decode", ["\001" repmat(header, 1, 2000) repmat("u", 1, 1e6)]),
%!           "parhive:value:damaged", "damaged");

## `identical` would follow a ring of objects for ever, and would expand a huge range or sparse matrix. No built-in
## function takes a bare colon, so the values are held in a cell.
%!function answer = are_comparable (values)
%!  answer = ! any (cellfun ("isclass", values(:), "magic-colon"));
%!  for k = 1:numel (values)
%!    answer = answer && ! isobject (values{k}) && all (size (values{k}) < 1000);
%!    if (answer && isstruct (values{k}))
%!      answer = are_comparable (struct2cell (values{k}));
%!    elseif (answer && iscell (values{k}))
%!      answer = are_comparable (values{k});
%!    endif
%!  endfor
%!endfunction

%!test
%! factor = max (1, str2double (getenv ("PARHIVE_FUZZ")));
%! rand ("state", factor);
%! shared = magic (7);
%! ring = Branch (1);
%! ring.links = {ring};
%! probes = Probe (1);
%! probes(2) = Probe (2);
%! values = {pi, 1:5, int8([1 2; 3 4]), single(2i), [true false], "text", ones(2, 0, 3), eye(2, 3), ...
%!   eye(3)(:, [2 3 1]), sparse([1 0 2; 0 3 0]), sparse([0 2i]), sparse([true false]), {1, {"x", {}}}, ...
%!   struct("b", {1, 2}, "a", "x"), struct("a", {}), struct(), {shared, shared}, containers.Map("a", 1), ...
%!   ring, Dial(), probes, @ring.labelled};
%! originals = cellfun (@(value) __parhive__ ("encode", value), values, "UniformOutput", false);
%! awkward = int64 ([0 1 2 3 -1 2^31 2^32 2^61 2^62 intmax("int64")]);
%! pick = @(n) ceil (n * rand ());
%! warning ("off", "all", "local");
%! [decoded, compared] = deal (0);
%! for trial = 1:5000 * factor
%!   bytes = originals{pick(numel (originals))};
%!   for edit = 1:pick (2)
%!     place = 1 + pick (numel (bytes) - 1);
%!     small = strfind (bytes, char (zeros (1, 7))) - 1;
%!     switch (pick (4))
%!       case 1
%!         bytes(place) = pick (256) - 1;
%!       case 2
%!         bytes = [bytes(1:place), originals{pick(numel (originals))}(2:end)];
%!       otherwise
%!         if (~isempty (small))
%!           bytes(small(pick (numel (small))) + (0:7)) = typecast (awkward(pick (10)), "char");
%!         endif
%!     endswitch
%!   endfor
%!   try
%!     value = {__parhive__("decode", bytes)};
%!   catch
%!     ## The error may be the decoder's, Octave's own, or that of a class's loadobj.
%!     continue;
%!   end_try_catch
%!   decoded++;
%!   encoded = __parhive__ ("encode", value);
%!   again = __parhive__ ("decode", encoded);
%!   ## A Dial records each time that it is saved or loaded.
%!   if (isempty (strfind (encoded(:)', "Dial")))
%!     assert (isequal (__parhive__ ("encode", again), encoded), "trial %d: the bytes change in a round trip", trial);
%!   endif
%!   if (are_comparable (value))
%!     compared++;
%!     assert (identical (value, again), "trial %d: the value changes in a round trip", trial);
%!   endif
%! endfor
%! assert (decoded > 500 * factor && compared > 250 * factor);

## Sizes and indices have 64 bits, whatever this Octave's have.
%!function bytes = sparse_bytes (rows, starts, places)
%!  numbers = [2, rows, numel(starts) - 1, numel(places), starts, places];
%!  bytes = ["\001Pr" typecast(int64(numbers), "char") typecast(1:numel(places), "char")];
%!endfunction
%!test
%! [matrix, bytes] = deal (sparse ([1 3 2], [1 1 2], 1:3), sparse_bytes (3, [0 2 3], [0 2 1]));
%! assert (__parhive__ ("encode", matrix)(:)', bytes);
%! assert (__parhive__ ("decode", bytes), matrix);

## Cut to 32 bits, these would be in range.
%!error id=parhive:value:damaged __parhive__ ("decode", sparse_bytes (3, [0 2 3], [0, 2, 2^32 + 1]))
%!error id=parhive:value:damaged __parhive__ ("decode", sparse_bytes (3, [0, 2^32 + 2, 3], [0 2 1]))
%!error id=parhive:value:damaged __parhive__ ("decode", sparse_bytes (3 - 2^32, [0 2 3], [0 2 1]))
%!test
%! decode = @() __parhive__ ("decode", sparse_bytes (2^32 + 3, [0 1], 2^32));
%! if (sizemax () > 2^32)
%!   assert (find (decode ()), 2^32 + 1);
%! else
%!   error_of (decode, "parhive:value:tooLarge", "4294967299x1");
%! endif
